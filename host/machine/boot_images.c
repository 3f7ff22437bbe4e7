#include "host/machine/boot_images.h"

#include <string.h>

#define BOOT_PREFIX "vmlinuz-"
#define MODULES "/usr/lib/modules"

enum {
	MOST_RELEASES = 64
};

static void boot_image_destroy(void *pointer)
{
	struct boot_image *image = pointer;

	g_free(image->release);
	g_free(image->path);
	g_free(image);
}

static gboolean has_release(const void *image, const void *release)
{
	return g_str_equal(((const struct boot_image *)image)->release, release);
}

static void add_image(GPtrArray *images, const char *release, const char *directory, const char *name)
{
	if (g_ptr_array_find_with_equal_func(images, release, has_release, NULL) ||
	    images->len == MOST_RELEASES)
		return;
	struct boot_image *image = g_new(struct boot_image, 1);
	*image = (struct boot_image){ g_strdup(release), g_build_filename(directory, name, NULL) };
	g_ptr_array_add(images, image);
}

/* OSTree, Arch and Fedora's unified kernel images keep the image beside its modules. */
static void add_from_modules(const struct file_source *root, GPtrArray *images)
{
	g_autoptr(GPtrArray) releases = NULL;

	if (error_discard(root->methods->list(root, MODULES, &releases)))
		return;
	for (size_t i = 0; i < MIN(releases->len, MOST_RELEASES); i++) {
		g_autofree char *directory = g_build_filename(MODULES, releases->pdata[i], NULL);
		g_autoptr(GPtrArray) names = NULL;
		if (error_discard(root->methods->list(root, directory, &names)))
			continue;
		for (size_t j = 0; j < names->len; j++) {
			if (g_str_equal(names->pdata[j], "vmlinuz") ||
			    g_str_has_suffix(names->pdata[j], ".efi"))
				add_image(images, releases->pdata[i], directory, names->pdata[j]);
		}
	}
}

static int compare_newest_first(const void *left, const void *right)
{
	return strverscmp((*(struct boot_image *const *)right)->release,
			  (*(struct boot_image *const *)left)->release);
}

struct error *boot_images_list(const struct file_source *root, GPtrArray **ret)
{
	g_autoptr(GPtrArray) names = NULL, images = g_ptr_array_new_with_free_func(boot_image_destroy);
	SCOPED(error_release) struct error *err = root->methods->list(root, "/boot", &names);

	for (size_t i = 0; !err && i < names->len; i++) {
		const char *name = names->pdata[i];
		if (g_str_has_prefix(name, BOOT_PREFIX))
			add_image(images, name + strlen(BOOT_PREFIX), "/boot", name);
	}
	add_from_modules(root, images);
	if (err && !images->len)
		return TAKE(err);
	g_ptr_array_sort(images, compare_newest_first);
	*ret = TAKE(images);
	return NULL;
}
