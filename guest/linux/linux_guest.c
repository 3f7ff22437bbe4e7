#include "guest/linux/linux_guest.h"

#include "guest/linux/generated/programs.h"
#include "guest/linux/generated/thunk_pages.h"
#include "guest/linux/linux_arch.h"
#include "guest/linux/text_symbols.h"
#include "guestmount/snapshot.h"
#include "host/symbols/kernel/kallsyms_build.h"

#include <string.h>

struct linux_guest {
	const struct guest_arch *arch;
	struct guest_ram *ram;
	struct link *keeper;
	size_t first_block, variant; /* The RAM's layout, if it is guessed. */
	uint64_t anchor_gpa;
	struct page_walker space; /* Of the image and the modules. */
	uint64_t start_gva, start_gpa, end_gva, stext_gva, jiffies_gva, jiffies;
	uint64_t modules_gva;
	struct module_layout module_layout;
	struct program_list programs;
	struct thunk_pages thunks;
	GArray *aliases; /* struct guest_program */
	GArray *modules; /* struct linux_module, as they were when the symbols were last read. */
	struct survey_extras extras;
	bool was_damaged; /* Their list, at the last poll. */
	struct linux_image *image; /* It is large, so it is kept only until the symbols are first read. */
};

/*
 * Leaves @guest's space as it was if no anchor leads anywhere. Firmware can leave an earlier boot's
 * anchor.
 */
static struct error *follow_anchors(struct linux_guest *guest, const GArray *anchors)
{
	for (size_t i = 0; i < anchors->len; i++) {
		uint64_t anchor_gpa = g_array_index(anchors, uint64_t, i);
		struct page_root root;
		if (!guest->arch->linux_arch->follow_anchor(guest->ram, anchor_gpa, &root))
			continue;
		if (!guest->space.ram) {
			guest->anchor_gpa = anchor_gpa;
			page_walker_init(&guest->space, guest->ram, guest->arch->paging, root);
		} else if (root.gpa != guest->space.root.gpa) {
			return error_new("its memory holds the page tables of two boots, and it is not clear "
					 "which runs");
		}
	}
	return NULL;
}

static bool try_layout(struct linux_guest *guest, size_t variant)
{
	if (!guest->ram->why_guessed)
		return !guest->first_block && !variant;
	return guest->arch->try_ram_layout &&
	       guest->arch->try_ram_layout(guest->ram, guest->first_block, variant);
}

static struct error *explain_absence(const struct linux_guest *guest)
{
	const char *name = guest->arch->linux_arch->name;

	if (guest->ram->met_refusal)
		return error_new(
			"no permission to read its memory, as under kernel.yama.ptrace_scope: run as root");
	if (guest->ram->why_guessed && !guest->arch->try_ram_layout)
		return error_new("KVM cannot be asked where its kernel is (%s)", guest->ram->why_guessed);
	if (guest->ram->why_guessed)
		return error_new("no %s Linux kernel was found in the usual layouts of RAM, and KVM cannot "
				 "be asked for the true one (%s)",
				 name, guest->ram->why_guessed);
	return error_new("no %s Linux kernel was found in its memory: it may be starting, swapped out, "
			 "encrypted or another system",
			 name);
}

/* Leaves the RAM in the layout in which the kernel's page table was found. */
static struct error *find_space(struct linux_guest *guest)
{
	for (guest->first_block = 0; try_layout(guest, 0); guest->first_block++) {
		g_autoptr(GArray) anchors = guest->arch->linux_arch->find_anchors(guest->ram);
		for (guest->variant = 0; try_layout(guest, guest->variant); guest->variant++) {
			TRY(follow_anchors(guest, anchors));
			if (guest->space.ram)
				return NULL;
		}
	}
	return explain_absence(guest);
}

/* Whether the anchor still leads to the kernel's page table. It also flushes the tables that were read. */
static bool refresh_space(struct linux_guest *guest)
{
	struct page_root root;

	page_walker_flush(&guest->space);
	return guest->arch->linux_arch->follow_anchor(guest->ram, guest->anchor_gpa, &root) &&
	       root.gpa == guest->space.root.gpa;
}

/*
 * A kernel in low memory fits every layout of high memory, so the layouts are told apart by more of its
 * objects. A slot in which none was found may be wrong, and is not read.
 */
static void verify_layout(struct linux_guest *guest)
{
	const struct kernel_survey survey = { &guest->space, guest->image };
	g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	bool fits = false;

	for (size_t variant = guest->variant; !fits && try_layout(guest, variant); variant++) {
		g_array_set_size(found, 0);
		fits = refresh_space(guest) && guest->arch->linux_arch->check_ram_layout(&survey, found);
		guest->image->has_gaps |= !fits;
	}
	if (!fits) {
		g_array_set_size(found, 0);
		try_layout(guest, guest->variant);
	}
	g_array_append_val(found, guest->anchor_gpa);
	g_array_append_val(found, guest->space.root.gpa);
	guest_ram_keep_slots(guest->ram, found);
	page_walker_flush(&guest->space);
}

static uint64_t read_jiffies(struct linux_guest *guest)
{
	return guest->jiffies_gva ? page_walker_word(&guest->space, guest->jiffies_gva) : 0;
}

struct error *linux_guest_open(struct guest_ram *ram, struct link *keeper, struct linux_guest **ret)
{
	SCOPED(linux_guest_release) struct linux_guest *guest = g_new0(struct linux_guest, 1);

	guest->arch = guest_arch_native();
	guest->ram = ram;
	guest->keeper = keeper;
	guest->modules = g_array_new(FALSE, FALSE, sizeof(struct linux_module));
	thunk_pages_init(&guest->thunks, guest->arch->linux_arch);
	TRY(find_space(guest));
	TRY(linux_image_create(guest->arch, &guest->space, keeper, &guest->image));
	if (ram->why_guessed)
		verify_layout(guest);
	guest->start_gva = guest->image->start_gva;
	guest->start_gpa = page_walker_translate(&guest->space, guest->start_gva).gpa;
	guest->end_gva = guest->image->end_gva;
	guest->stext_gva = guest->image->stext_gva;
	guest->jiffies_gva = guest->image->jiffies_gva;
	guest->modules_gva = guest->image->no_modules ? 0 : guest->image->modules_gva;
	guest->module_layout = guest->image->module_layout;
	guest->programs = program_list_find(&(struct kernel_survey){ &guest->space, guest->image });
	guest->aliases = g_array_new(FALSE, FALSE, sizeof(struct guest_program));
	if (guest->arch->linux_arch->find_aliases)
		guest->arch->linux_arch->find_aliases(&(struct kernel_survey){ &guest->space, guest->image },
						      guest->aliases);
	guest->jiffies = read_jiffies(guest);
	*ret = TAKE(guest);
	return NULL;
}

void linux_guest_destroy(struct linux_guest *guest)
{
	g_clear_pointer(&guest->aliases, g_array_unref);
	thunk_pages_deinit(&guest->thunks);
	linux_image_release(&guest->image);
	g_array_unref(guest->modules);
	g_free(guest);
}

static struct error *read_modules(struct linux_guest *guest, struct kallsyms_list *kallsyms)
{
	g_array_set_size(guest->modules, 0);
	thunk_pages_forget(&guest->thunks);
	if (!refresh_space(guest))
		return error_new("its kernel has gone");
	SCOPED(error_release)
	struct error *err = modules_read(&guest->space, &guest->module_layout, guest->modules_gva,
					 guest->modules, kallsyms);
	if (!err || !guest->ram->why_guessed)
		return TAKE(err);
	return error_new("%s. Only part of its RAM may have been found, since KVM cannot be asked (%s)",
			 error_message(err), guest->ram->why_guessed);
}

/* The image, with the modules' symbols beside its own or, @as_one_list, behind them. */
static struct error *read_image(struct linux_guest *guest, const struct warnings *warnings, bool as_one_list,
				struct linux_image **ret)
{
	struct linux_image *image = TAKE(guest->image);

	if (!image)
		TRY(linux_image_create(guest->arch, &guest->space, guest->keeper, &image));
	struct kallsyms_list *list = as_one_list ? linux_image_kallsyms(image) : &image->module_symbols;
	warnings_take(warnings,
		      error_wrap(guest->modules_gva ? read_modules(guest, list) : TAKE(image->no_modules),
				 "modules will lack names"));
	image->modules_gva = guest->modules_gva;
	*ret = image;
	return NULL;
}

void linux_guest_want(struct linux_guest *guest, struct survey_extras extras)
{
	guest->extras = extras;
}

struct error *linux_guest_symbols(struct linux_guest *guest, const struct warnings *warnings,
				  struct kernel_symbols **ret, struct linux_kernel_info **ret_info)
{
	SCOPED(kernel_symbols_release)
	struct kernel_symbols *kernel = kernel_symbols_create(LINUX_GUEST_LABEL "/proc/kallsyms");
	SCOPED(linux_image_release) struct linux_image *image = NULL;

	TRY(read_image(guest, warnings, false, &image));
	for (size_t i = 0; i < guest->modules->len; i++) {
		const struct linux_module *module = &g_array_index(guest->modules, struct linux_module, i);
		kallsyms_add_module(kernel, module->name, module->base, module->size);
	}
	SCOPED(error_release) struct error *err = text_symbols_fill(image, guest->extras.variables, kernel);
	if (err)
		return image->no_tables ? TAKE(image->no_tables)
					: error_wrap(TAKE(err), "%s", kernel->source);
	/* It fails only if there are no modules. */
	error_destroy(kallsyms_build(image->module_symbols.entries, NULL, kernel));
	SCOPED(linux_kernel_info_release)
	struct linux_kernel_info *info =
		ret_info ? linux_kernel_info_create(&(struct kernel_survey){
				   &guest->space, image, guest->anchor_gpa, guest->extras })
			 : NULL;
	TRY(linux_image_finish(image));
	if (ret_info)
		*ret_info = TAKE(info);
	*ret = TAKE(kernel);
	return NULL;
}

static struct file_source *format_files(const struct linux_guest *guest, struct linux_image *image)
{
	struct file_source *files = snapshot_create(LINUX_GUEST_LABEL);

	snapshot_add(files, "/proc/kallsyms", g_string_free_to_bytes(kallsyms_list_format(&image->kallsyms)));
	snapshot_add(files, "/proc/modules", g_string_free_to_bytes(modules_format(guest->modules)));
	if (image->version)
		snapshot_add(files, "/proc/version", g_bytes_new(image->version, strlen(image->version)));
	if (image->notes)
		snapshot_add(files, "/sys/kernel/notes", g_bytes_ref(image->notes));
	return files;
}

struct error *linux_guest_files(struct linux_guest *guest, const struct warnings *warnings,
				struct file_source **ret)
{
	SCOPED(linux_image_release) struct linux_image *image = NULL;

	TRY(read_image(guest, warnings, true, &image));
	TRY(TAKE(image->no_tables));
	*ret = format_files(guest, image);
	return NULL;
}

/* Another boot's image starts elsewhere, by KASLR. */
static bool has_moved(struct linux_guest *guest)
{
	struct translation start = page_walker_translate(&guest->space, guest->start_gva),
			   below = page_walker_translate(&guest->space, guest->start_gva - 1);

	return !start.present || start.gpa != guest->start_gpa ||
	       (below.present && below.gpa + 1 == start.gpa);
}

enum linux_change linux_guest_poll(struct linux_guest *guest)
{
	g_autoptr(GArray) modules = g_array_new(FALSE, FALSE, sizeof(struct linux_module));

	guest_ram_refresh(guest->ram);
	/*
	 * A host that swaps takes the cold pages first, such as the anchor. The jiffies then show what
	 * runs.
	 */
	guest->ram->met_absent_page = false;
	if ((!refresh_space(guest) || has_moved(guest)) &&
	    !(guest->ram->met_absent_page && guest->jiffies_gva))
		return LINUX_GONE;
	/* A reset leaves the old kernel in memory for a while, with its jiffies stopped or overwritten. */
	uint64_t jiffies = read_jiffies(guest);
	if (guest->jiffies_gva && !jiffies_have_moved(guest->jiffies, jiffies))
		return LINUX_STILL;
	guest->jiffies = jiffies;
	if (!guest->modules_gva)
		return LINUX_RUNS;
	/* A list that stays damaged is read as far as it was read with the symbols, or further. */
	guest->ram->met_absent_page = false;
	bool damaged = error_discard(
		modules_read(&guest->space, &guest->module_layout, guest->modules_gva, modules, NULL));
	if (damaged && guest->ram->met_absent_page && modules_start_with(guest->modules, modules))
		return LINUX_RUNS;
	bool same = modules_start_with(modules, guest->modules) &&
		    (damaged || modules->len == guest->modules->len);
	/* A reset may have overwritten it since the jiffies moved. They show that by not moving again. */
	bool is_doubted = damaged && !same && !guest->was_damaged;
	guest->was_damaged = damaged;
	return same ? LINUX_RUNS : is_doubted ? LINUX_STILL : LINUX_MODULES_CHANGED;
}

void linux_guest_add_sample(struct linux_guest *guest, uint64_t ip)
{
	if (ip >= guest->end_gva)
		thunk_pages_add_sample(&guest->thunks, ip);
}

GArray *linux_guest_programs(struct linux_guest *guest)
{
	GArray *programs = program_list_read(&guest->programs, &guest->space);

	if (!programs)
		return NULL;
	thunk_pages_list(&guest->thunks, &guest->space, programs);
	return g_array_append_vals(programs, guest->aliases->data, guest->aliases->len);
}

struct kernel_extent linux_guest_extent(const struct linux_guest *guest)
{
	return (struct kernel_extent){ guest->start_gva, guest->end_gva };
}

uint64_t linux_guest_stext(const struct linux_guest *guest)
{
	return guest->stext_gva;
}

size_t linux_guest_read_code(struct linux_guest *guest, uint64_t gva, uint8_t *buffer, size_t size)
{
	size_t done = 0;

	for (size_t length; done < size; done += length) {
		struct translation page = page_walker_translate(&guest->space, gva + done);
		length = MIN(size - done, page.size);
		if (!page.present || !page.executable ||
		    !guest_ram_read(guest->ram, page.gpa, buffer + done, length))
			break;
	}
	return done;
}
