#include "guest/linux/image.h"

#include "guest/linux/linux_arch.h"
#include "guest/linux/rodata.h"
#include "host/symbols/kernel/kallsyms_tables.h"

#include <string.h>

#define IDENTITY "identity"
#define NO_BTF "its kernel has no BTF"

enum {
	MAX_IMAGE_SIZE = 256 << 20,
	SMALLEST_RODATA = 512 << 10,
	MAX_NOTES_SIZE = 1 << 16,
	MAX_BTF_SIZE = 64 << 20,
	LONGEST_VERSION = 512,
};

/* A copy of part of the image. */
struct window {
	uint64_t gva;
	size_t size;
	uint8_t *bytes;
};

static void window_deinit(struct window *window)
{
	g_free(window->bytes);
}

/* The gaps in the image are given back to the allocator, so single pages elsewhere can be read-only too. */
size_t linux_image_find_rodata(const struct guest_arch *arch, struct page_walker *space, uint64_t start,
			       uint64_t *ret_gva)
{
	uint64_t end = start, run_start = start;
	size_t longest = 0;

	for (uint64_t gva = start, limit = MIN(start + MAX_IMAGE_SIZE, arch->linux_arch->image_area_end);
	     gva < limit;) {
		struct translation page = page_walker_translate(space, gva);
		gva = MIN(gva + page.size, limit);
		end = page.present ? gva : end;
		if (!page.present || page.writable || page.executable) {
			run_start = gva;
		} else if (gva - run_start > longest) {
			longest = gva - run_start;
			*ret_gva = run_start;
		}
	}
	if (longest >= SMALLEST_RODATA)
		return longest;
	*ret_gva = start;
	return end - start;
}

/* The bytes between two symbols, or NULL. They can reach past the pages that are read-only. */
static GBytes *section(struct page_walker *space, const struct window *window, struct linux_image *image,
		       const char *name, size_t limit)
{
	g_autofree char *start_name = g_strconcat("__start_", name, NULL),
			*stop_name = g_strconcat("__stop_", name, NULL);
	uint64_t start = linux_image_symbol(image, start_name),
		 size = linux_image_symbol(image, stop_name) - start;

	if (!start || !size || size > limit)
		return NULL;
	size_t copied =
		start - window->gva < window->size ? MIN(size, window->gva + window->size - start) : 0;
	uint8_t *bytes = g_malloc(size);
	if (copied)
		memcpy(bytes, window->bytes + (start - window->gva), copied);
	page_walker_read(space, start + copied, bytes + copied, size - copied);
	return g_bytes_new_take(bytes, size);
}

/* The build also leaves a draft of the banner, which has no build number. */
static char *find_version(const struct window *window)
{
	static const char start[] = "Linux version ";
	const uint8_t *end = window->bytes + window->size;
	char *version = NULL;
	int tries = 8;

	for (const uint8_t *at = window->bytes;
	     tries-- && (at = memmem(at, (size_t)(end - at), start, strlen(start))); at++) {
		g_autofree char *line = g_strndup((const char *)at, MIN((size_t)(end - at), LONGEST_VERSION));
		if (g_ascii_isdigit(line[strlen(start)]) && (!version || strstr(version, " # "))) {
			g_free(version);
			version = TAKE(line);
		}
	}
	return version;
}

static struct error *read_tables(struct linux_image *image)
{
	const struct linux_arch *arch = image->arch->linux_arch;
	struct page_walker *space = image->space;
	SCOPED(window_deinit) struct window window = { 0 };

	image->state = TABLES_BEING_READ;
	window.size = linux_image_find_rodata(image->arch, space, image->start_gva, &window.gva);
	window.bytes = g_malloc(window.size + 1);
	space->ram->met_absent_page = false;
	page_walker_read(space, window.gva, window.bytes, window.size);
	struct error *err = kallsyms_tables_decode(window.bytes, window.size, window.gva, &image->kallsyms);
	if (err)
		return error_wrap(err, space->ram->met_absent_page
					       ? "part of its kernel is swapped out or not yet migrated"
					       : "the kernel in its memory is not usable");
	uint64_t stext = linux_image_symbol(image, "_stext");
	if (stext < image->start_gva || !page_walker_translate(space, stext).executable)
		return error_new("the symbols in its memory do not fit its page tables");
	if (arch->recover_variables && !linux_image_symbol(image, "jiffies"))
		arch->recover_variables(space, image,
					(struct stack_segment){ window.gva, window.size, window.bytes });
	if (!image->notes) {
		image->notes = section(space, &window, image, "notes", MAX_NOTES_SIZE);
		image->version = find_version(&window);
	}
	g_autoptr(GBytes) btf = image->types ? section(space, &window, image, "BTF", MAX_BTF_SIZE) : NULL;
	image->state = TABLES_READ;
	if (image->types)
		image->no_types = btf ? linux_types_load(image->types, btf) : error_new(NO_BTF);
	/* A failure that may pass is not worth keeping. */
	image->has_gaps |= space->ram->met_absent_page || (btf && image->no_types);
	return NULL;
}

struct kallsyms_list *linux_image_kallsyms(struct linux_image *image)
{
	if (image->state == TABLES_UNREAD)
		image->no_tables = read_tables(image);
	return &image->kallsyms;
}

static void fetch_types(void *image)
{
	linux_image_kallsyms(image);
}

static void put_identity(struct linux_image *image)
{
	findings_put_number(image->findings, IDENTITY, "start", image->start_gva);
	findings_put_number(image->findings, IDENTITY, "notes at",
			    linux_image_symbol(image, "__start_notes"));
	findings_put_number(image->findings, IDENTITY, "has types", !image->no_types);
	if (linux_image_build_id(image).size)
		findings_put(image->findings, IDENTITY, "notes", g_bytes_get_data(image->notes, NULL),
			     g_bytes_get_size(image->notes));
	if (image->version)
		findings_put(image->findings, IDENTITY, "version", image->version,
			     strlen(image->version) + 1);
}

/* The findings hold if the same notes, and so the same build id, lie at the same address. */
static bool recall_identity(struct linux_image *image, uint64_t *ret_has_types)
{
	uint64_t start_gva, notes_gva;
	struct cursor notes, version;

	if (!findings_get_number(image->findings, IDENTITY, "start", &start_gva) ||
	    start_gva != image->start_gva ||
	    !findings_get_number(image->findings, IDENTITY, "notes at", &notes_gva) ||
	    !findings_get_number(image->findings, IDENTITY, "has types", ret_has_types) ||
	    !findings_get(image->findings, IDENTITY, "notes", &notes) || !notes.size)
		return false;
	g_autofree void *present = g_malloc(notes.size);
	if (!page_walker_read(image->space, notes_gva, present, notes.size) ||
	    memcmp(present, notes.data, notes.size) != 0)
		return false;
	image->notes = g_bytes_new_take(TAKE(present), notes.size);
	if (findings_get(image->findings, IDENTITY, "version", &version))
		image->version = g_strdup(cursor_string(&version));
	return true;
}

static struct error *identify(struct linux_image *image)
{
	uint64_t has_types;

	if (recall_identity(image, &has_types)) {
		image->no_types = has_types ? NULL : error_new(NO_BTF);
		return NULL;
	}
	findings_clear(image->findings);
	TRY(read_tables(image));
	put_identity(image);
	return NULL;
}

static struct error *find_module_layout(struct linux_image *image)
{
	if (!linux_image_symbol(image, "find_module"))
		return NULL; /* It cannot load any. */
	image->modules_gva = linux_image_symbol(image, "modules");
	if (!image->modules_gva)
		return error_new("its kernel was built without CONFIG_KALLSYMS_ALL");
	return !image->types ? TAKE(image->no_types)
			     : module_layout_from_types(image->types, &image->module_layout);
}

struct error *linux_image_create(const struct guest_arch *arch, struct page_walker *space,
				 struct link *keeper, struct linux_image **ret)
{
	SCOPED(linux_image_release) struct linux_image *image = g_new(struct linux_image, 1);

	*image = (struct linux_image){ arch, space, findings_fetch(keeper),
				       .start_gva = arch->linux_arch->find_image(space) };
	kallsyms_list_init(&image->kallsyms);
	kallsyms_list_init(&image->module_symbols);
	kallsyms_list_init(&image->variables);
	image->types = linux_types_create(image->findings, fetch_types, image);
	TRY(identify(image));
	if (image->no_types)
		g_clear_pointer(&image->types, linux_types_destroy);
	image->stext_gva = linux_image_symbol(image, "_stext");
	/* Without CONFIG_KALLSYMS_ALL there is no _end. */
	uint64_t end_gva = linux_image_symbol(image, "_end"),
		 init_end_gva = linux_image_symbol(image, "_einittext");
	image->end_gva = MAX(end_gva, init_end_gva);
	if (image->end_gva <= image->stext_gva)
		image->end_gva = arch->linux_arch->image_area_end;
	image->no_modules = find_module_layout(image);
	image->jiffies_gva = linux_image_symbol(image, "jiffies");
	*ret = TAKE(image);
	return NULL;
}

void linux_image_destroy(struct linux_image *image)
{
	kallsyms_list_deinit(&image->kallsyms);
	kallsyms_list_deinit(&image->module_symbols);
	kallsyms_list_deinit(&image->variables);
	g_clear_pointer(&image->types, linux_types_destroy);
	findings_destroy(image->findings);
	g_free(image->version);
	g_bytes_unref(image->notes);
	error_destroy(image->no_tables);
	error_destroy(image->no_types);
	error_destroy(image->no_modules);
	g_free(image);
}

struct error *linux_image_finish(struct linux_image *image)
{
	TRY(TAKE(image->no_tables));
	if (!image->has_gaps && linux_image_build_id(image).size)
		findings_keep(image->findings);
	return NULL;
}

void linux_image_digest(struct linux_image *image, const char *name, symbol_digester *digest,
			const void *context, GArray *out)
{
	size_t size = g_array_get_element_size(out);
	struct cursor kept;

	if (findings_get(image->findings, "digest", name, &kept)) {
		g_array_append_vals(out, kept.data, (guint)(kept.size / size));
	} else {
		digest(linux_image_kallsyms(image), out, context);
		findings_put(image->findings, "digest", name, out->data, out->len * size);
	}
	digest(&image->module_symbols, out, context);
}

uint64_t linux_image_symbol(struct linux_image *image, const char *name)
{
	uint64_t gva;

	if (image->state != TABLES_BEING_READ && findings_get_number(image->findings, "symbol", name, &gva))
		return gva;
	gva = kallsyms_list_find(linux_image_kallsyms(image), name);
	gva = gva ? gva : kallsyms_list_find(&image->variables, name);
	gva = gva ? gva : rodata_find_per_cpu(image, name);
	if (image->state == TABLES_READ)
		findings_put_number(image->findings, "symbol", name, gva);
	return gva;
}

struct build_id linux_image_build_id(const struct linux_image *image)
{
	return image->notes ? build_id_from_notes(g_bytes_get_data(image->notes, NULL),
						  g_bytes_get_size(image->notes))
			    : (struct build_id){ 0 };
}
