#include "guest/linux/image.h"

#include "guest/linux/linux_arch.h"
#include "guest/linux/rodata.h"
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
static GBytes *section(struct page_walker *space, const struct window *window,
		       const struct linux_image *image, const char *name, size_t limit)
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

static struct error *find_module_layout(struct page_walker *space, struct linux_image *image,
					const struct window *window)
{
	g_autoptr(GBytes) btf = section(space, window, image, "BTF", MAX_BTF_SIZE);
	SCOPED(error_release)
	struct error *err =
		btf ? linux_types_create(g_bytes_get_data(btf, NULL), g_bytes_get_size(btf), &image->types)
		    : error_new("its kernel has no BTF");

	if (!kallsyms_list_find(&image->kallsyms, "find_module"))
		return NULL; /* It cannot load any. */
	image->modules_gva = linux_image_symbol(image, "modules");
	if (!image->modules_gva)
		return error_new("its kernel was built without CONFIG_KALLSYMS_ALL");
	return err ? TAKE(err) : module_layout_from_types(image->types, &image->module_layout);
}

struct error *linux_image_create(const struct guest_arch *arch, struct page_walker *space,
				 struct linux_image **ret)
{
	SCOPED(linux_image_release) struct linux_image *image = g_new0(struct linux_image, 1);

	image->arch = arch;
	kallsyms_list_init(&image->kallsyms);
	kallsyms_list_init(&image->variables);
	image->start_gva = arch->linux_arch->find_image(space);
	SCOPED(window_deinit) struct window window = { 0 };
	window.size = linux_image_find_rodata(arch, space, image->start_gva, &window.gva);
	window.bytes = g_malloc(window.size + 1);
	space->ram->met_absent_page = false;
	page_walker_read(space, window.gva, window.bytes, window.size);
	struct error *err = kallsyms_tables_decode(window.bytes, window.size, window.gva, &image->kallsyms);
	if (err)
		return error_wrap(err, space->ram->met_absent_page
					       ? "part of its kernel is swapped out or not yet migrated"
					       : "the kernel in its memory is not usable");
	uint64_t stext = kallsyms_list_find(&image->kallsyms, "_stext");
	if (stext < image->start_gva || !page_walker_translate(space, stext).executable)
		return error_new("the symbols in its memory do not fit its page tables");

	image->stext_gva = stext;
	/* Without CONFIG_KALLSYMS_ALL there is no _end. */
	image->end_gva = MAX(kallsyms_list_find(&image->kallsyms, "_end"),
			     kallsyms_list_find(&image->kallsyms, "_einittext"));
	if (image->end_gva <= stext)
		image->end_gva = arch->linux_arch->image_area_end;
	if (arch->linux_arch->recover_variables && !linux_image_symbol(image, "jiffies"))
		arch->linux_arch->recover_variables(
			space, image, (struct stack_segment){ window.gva, window.size, window.bytes });
	image->notes = section(space, &window, image, "notes", MAX_NOTES_SIZE);
	image->version = find_version(&window);
	image->no_modules = find_module_layout(space, image, &window);
	image->jiffies_gva = linux_image_symbol(image, "jiffies");
	*ret = TAKE(image);
	return NULL;
}

void linux_image_destroy(struct linux_image *image)
{
	kallsyms_list_deinit(&image->kallsyms);
	kallsyms_list_deinit(&image->variables);
	btf_destroy(image->types);
	g_free(image->version);
	g_bytes_unref(image->notes);
	error_destroy(image->no_modules);
	g_free(image);
}

uint64_t linux_image_symbol(const struct linux_image *image, const char *name)
{
	uint64_t gva = kallsyms_list_find(&image->kallsyms, name);

	if (gva || !image->variables.entries)
		return gva;
	gva = kallsyms_list_find(&image->variables, name);
	return gva ? gva : rodata_find_per_cpu(image, name);
}

struct build_id linux_image_build_id(const struct linux_image *image)
{
	return image->notes ? build_id_from_notes(g_bytes_get_data(image->notes, NULL),
						  g_bytes_get_size(image->notes))
			    : (struct build_id){ 0 };
}
