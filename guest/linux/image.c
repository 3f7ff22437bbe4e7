#include "guest/linux/image.h"

#include "host/symbols/kernel/kallsyms_tables.h"

#include <string.h>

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

uint64_t linux_image_find_start(struct kernel_space *space)
{
	uint64_t gva = KERNEL_IMAGE_AREA;

	for (struct translation page;
	     gva < KERNEL_MODULE_AREA && !(page = kernel_space_translate(space, gva)).present;)
		gva += page.size;
	return gva;
}

/* The gaps in the image are given back to the allocator, so single pages elsewhere can be read-only too. */
size_t linux_image_find_constants(struct kernel_space *space, uint64_t *ret_gva)
{
	uint64_t start = linux_image_find_start(space), end = start, run_start = start;
	size_t longest = 0;

	for (uint64_t gva = start, limit = MIN(start + MAX_IMAGE_SIZE, KERNEL_MODULE_AREA); gva < limit;) {
		struct translation page = kernel_space_translate(space, gva);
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
static GBytes *section(struct kernel_space *space, const struct window *window, const char *kallsyms,
		       const char *name, size_t limit)
{
	g_autofree char *start_name = g_strconcat("__start_", name, NULL),
			*stop_name = g_strconcat("__stop_", name, NULL);
	uint64_t start = kallsyms_text_lookup(kallsyms, start_name),
		 size = kallsyms_text_lookup(kallsyms, stop_name) - start;

	if (!start || !size || size > limit)
		return NULL;
	size_t copied =
		start - window->gva < window->size ? MIN(size, window->gva + window->size - start) : 0;
	uint8_t *bytes = g_malloc(size);
	if (copied)
		memcpy(bytes, window->bytes + (start - window->gva), copied);
	kernel_space_read(space, start + copied, bytes + copied, size - copied);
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

static struct error *find_module_layout(struct kernel_space *space, struct linux_image *image,
					const struct window *window)
{
	g_autoptr(GBytes) btf = section(space, window, image->kallsyms->str, "BTF", MAX_BTF_SIZE);
	SCOPED(error_release)
	struct error *err =
		btf ? linux_types_create(g_bytes_get_data(btf, NULL), g_bytes_get_size(btf), &image->types)
		    : error_new("its kernel has no BTF");

	if (!kallsyms_text_lookup(image->kallsyms->str, "module_put"))
		return NULL; /* It cannot load any. */
	image->modules_gva = kallsyms_text_lookup(image->kallsyms->str, "modules");
	if (!image->modules_gva)
		return error_new("its kernel was built without CONFIG_KALLSYMS_ALL");
	return err ? TAKE(err) : module_layout_from_types(image->types, &image->module_layout);
}

struct error *linux_image_create(struct kernel_space *space, struct linux_image **ret)
{
	SCOPED(linux_image_release) struct linux_image *image = g_new0(struct linux_image, 1);

	image->kallsyms = g_string_new(NULL);
	image->start_gva = linux_image_find_start(space);
	SCOPED(window_deinit) struct window window = { 0 };
	window.size = linux_image_find_constants(space, &window.gva);
	window.bytes = g_malloc(window.size + 1);
	space->ram->met_absent_page = false;
	kernel_space_read(space, window.gva, window.bytes, window.size);
	struct error *err = kallsyms_tables_decode(window.bytes, window.size, window.gva, image->kallsyms);
	if (err)
		return error_wrap(err, space->ram->met_absent_page
					       ? "part of its kernel is swapped out or not yet migrated"
					       : "the kernel in its memory is not usable");
	uint64_t stext = kallsyms_text_lookup(image->kallsyms->str, "_stext");
	if (stext < image->start_gva || !kernel_space_translate(space, stext).executable)
		return error_new("the symbols in its memory do not fit its page tables");

	image->stext_gva = stext;
	/* Without CONFIG_KALLSYMS_ALL there is no _end. */
	image->end_gva = MAX(kallsyms_text_lookup(image->kallsyms->str, "_end"),
			     kallsyms_text_lookup(image->kallsyms->str, "_einittext"));
	if (image->end_gva <= stext)
		image->end_gva = KERNEL_MODULE_AREA;
	image->notes = section(space, &window, image->kallsyms->str, "notes", MAX_NOTES_SIZE);
	image->version = find_version(&window);
	image->jiffies_gva = kallsyms_text_lookup(image->kallsyms->str, "jiffies");
	image->no_modules = find_module_layout(space, image, &window);
	*ret = TAKE(image);
	return NULL;
}

void linux_image_destroy(struct linux_image *image)
{
	if (image->kallsyms)
		g_string_free(image->kallsyms, TRUE);
	btf_destroy(image->types);
	g_free(image->version);
	g_bytes_unref(image->notes);
	error_destroy(image->no_modules);
	g_free(image);
}
