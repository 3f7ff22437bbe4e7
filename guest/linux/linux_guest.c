#include "guest/linux/linux_guest.h"

#include "guest/linux/image.h"
#include "guest/linux/programs.h"
#include "guestmount/snapshot.h"

#include <string.h>

struct linux_guest {
	struct guest_ram *ram;
	size_t first_block, variant;
	struct kernel_space space;
	uint64_t start_gva, end_gva, stext_gva, jiffies_gva, jiffies;
	uint64_t modules_gva;
	struct module_layout module_layout;
	struct program_list programs;
	GString *modules;
	/* Until a snapshot has used it: it is large, and a recorder watches many guests. */
	struct linux_image *image;
};

/* Leaves the layout in which the kernel's table was found.
 * Firmware can leave an earlier boot's trampoline. */
static struct error *find_space(struct linux_guest *guest)
{
	for (guest->first_block = 0; guest->first_block < guest->ram->blocks->len; guest->first_block++) {
		for (guest->variant = 0; guest_ram_try_layout(guest->ram, guest->first_block, guest->variant);
		     guest->variant++) {
			struct kernel_space other;
			uint64_t from_gpa = 0;
			if (!guest->variant && !kernel_space_is_likely(guest->ram))
				break;
			if (!kernel_space_find(guest->ram, &from_gpa, &guest->space))
				continue;
			while (kernel_space_find(guest->ram, &from_gpa, &other)) {
				if (other.table_gpa != guest->space.table_gpa)
					return error_new("its memory holds the page tables of two boots, and "
							 "it is not clear which runs");
			}
			return NULL;
		}
	}
	return error_new("no x86-64 Linux kernel was found in its memory: it may be starting, encrypted or "
			 "another system");
}

static uint64_t read_jiffies(struct linux_guest *guest)
{
	uint64_t jiffies = 0;

	if (guest->jiffies_gva)
		kernel_space_read(&guest->space, guest->jiffies_gva, &jiffies, sizeof(jiffies));
	return jiffies;
}

struct error *linux_guest_create(int32_t pid, struct linux_guest **ret)
{
	SCOPED(linux_guest_release) struct linux_guest *guest = g_new0(struct linux_guest, 1);

	guest->modules = g_string_new(NULL);
	TRY(guest_ram_create(pid, &guest->ram));
	TRY(find_space(guest));
	TRY(linux_image_create(&guest->space, &guest->image));
	guest->start_gva = guest->image->start_gva;
	guest->end_gva = guest->image->end_gva;
	guest->stext_gva = guest->image->stext_gva;
	guest->jiffies_gva = guest->image->jiffies_gva;
	guest->modules_gva = guest->image->no_modules ? 0 : guest->image->modules_gva;
	guest->module_layout = guest->image->module_layout;
	guest->programs = program_list_find(guest->image, &guest->space);
	guest->jiffies = read_jiffies(guest);
	*ret = TAKE(guest);
	return NULL;
}

void linux_guest_destroy(struct linux_guest *guest)
{
	linux_image_release(&guest->image);
	guest_ram_release(&guest->ram);
	g_string_free(guest->modules, TRUE);
	g_free(guest);
}

static bool use_variant(struct linux_guest *guest, size_t variant)
{
	return guest_ram_try_layout(guest->ram, guest->first_block, variant) &&
	       kernel_space_refresh(&guest->space);
}

static struct error *read_modules_in(struct linux_guest *guest, size_t variant, GString *kallsyms,
				     size_t kernel_size)
{
	g_string_truncate(kallsyms, kernel_size);
	g_string_truncate(guest->modules, 0);
	if (!use_variant(guest, variant))
		return error_new("its kernel has gone");
	return modules_read(&guest->space, &guest->module_layout, guest->modules_gva, guest->modules,
			    kallsyms);
}

/* A kernel in low memory fits every layout of high memory.
 * Its modules, which may lie there, tell them apart. */
static struct error *read_modules(struct linux_guest *guest, GString *kallsyms)
{
	size_t kernel_size = kallsyms->len;

	for (size_t variant = guest->variant; guest_ram_try_layout(guest->ram, guest->first_block, variant);
	     variant++) {
		if (!error_discard(read_modules_in(guest, variant, kallsyms, kernel_size))) {
			guest->variant = variant;
			return NULL;
		}
	}
	return read_modules_in(guest, guest->variant, kallsyms, kernel_size);
}

struct error *linux_guest_snapshot(struct linux_guest *guest, const struct warnings *warnings,
				   struct file_source **ret, struct linux_kernel_info **ret_kernel_info)
{
	SCOPED(linux_image_release) struct linux_image *image = TAKE(guest->image);

	if (!image)
		TRY(linux_image_create(&guest->space, &image));
	SCOPED(error_release)
	struct error *err =
		guest->modules_gva ? read_modules(guest, image->kallsyms) : TAKE(image->no_modules);
	if (err)
		warnings_add(warnings, "modules will lack names: %s", error_message(err));
	image->modules_gva = guest->modules_gva;
	if (ret_kernel_info)
		warnings_take(warnings,
			      error_wrap(linux_kernel_info_create(&guest->space, image, ret_kernel_info),
					 "its samples will have no stacks or processes"));
	*ret = snapshot_create(LINUX_GUEST_LABEL);
	snapshot_add(*ret, "/proc/kallsyms", g_string_free_to_bytes(TAKE(image->kallsyms)));
	snapshot_add(*ret, "/proc/modules", g_bytes_new(guest->modules->str, guest->modules->len));
	if (image->version)
		snapshot_add(*ret, "/proc/version", g_bytes_new(image->version, strlen(image->version)));
	if (image->notes)
		snapshot_add(*ret, "/sys/kernel/notes", TAKE(image->notes));
	return NULL;
}

enum linux_change linux_guest_poll(struct linux_guest *guest)
{
	g_autoptr(GString) modules = g_string_new(NULL);

	if (!kernel_space_refresh(&guest->space) || linux_image_find_start(&guest->space) != guest->start_gva)
		return LINUX_GONE;
	/* A reset leaves the old kernel in memory for a while, with its clock stopped or overwritten. */
	uint64_t jiffies = read_jiffies(guest);
	if (guest->jiffies_gva && !jiffies_have_moved(guest->jiffies, jiffies))
		return LINUX_STILL;
	guest->jiffies = jiffies;
	if (!guest->modules_gva)
		return LINUX_RUNS;
	/* A list that is damaged for good is read as far as the snapshot read it, or further. */
	bool damaged = error_discard(
		modules_read(&guest->space, &guest->module_layout, guest->modules_gva, modules, NULL));
	bool same = damaged ? g_str_has_prefix(modules->str, guest->modules->str)
			    : g_string_equal(modules, guest->modules);
	return same ? LINUX_RUNS : LINUX_MODULES_CHANGED;
}

GArray *linux_guest_programs(struct linux_guest *guest)
{
	return program_list_read(&guest->programs, guest->ram);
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
		struct translation page = kernel_space_translate(&guest->space, gva + done);
		length = MIN(size - done, page.size);
		if (!page.present || !page.executable ||
		    !guest_ram_read(guest->ram, page.gpa, buffer + done, length))
			break;
	}
	return done;
}

uint64_t linux_guest_bytes_read(const struct linux_guest *guest)
{
	return guest->ram->bytes_read;
}
