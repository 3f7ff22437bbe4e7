#include "host/names/boot_images.h"

#include <stdbool.h>
#include <string.h>

#define BOOT_PREFIX "vmlinuz-"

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
	return release && !g_strcmp0(((const struct boot_image *)image)->release, release);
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

/* @release is the one that @directory is for, or NULL. */
static struct error *add_from(const struct file_source *root, const char *directory, const char *release,
			      GPtrArray *images)
{
	g_autoptr(GPtrArray) names = NULL;

	TRY(root->methods->list(root, directory, &names));
	for (size_t i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];
		if (g_str_has_prefix(name, BOOT_PREFIX))
			add_image(images, release ? release : name + strlen(BOOT_PREFIX), directory, name);
		else if (g_str_has_suffix(name, ".efi") || (release && g_str_equal(name, "vmlinuz")))
			add_image(images, release, directory, name);
	}
	return NULL;
}

static void add_from_each_in(const struct file_source *root, const char *parent, bool are_releases,
			     GPtrArray *images)
{
	g_autoptr(GPtrArray) names = NULL;

	if (error_discard(root->methods->list(root, parent, &names)))
		return;
	for (size_t i = 0; i < MIN(names->len, MOST_RELEASES); i++) {
		g_autofree char *directory = g_build_filename(parent, names->pdata[i], NULL);
		error_destroy(add_from(root, directory, are_releases ? names->pdata[i] : NULL, images));
	}
}

static int compare_newest_first(const void *left, const void *right)
{
	const struct boot_image *a = *(struct boot_image *const *)left,
				*b = *(struct boot_image *const *)right;

	if (!a->release != !b->release)
		return a->release ? -1 : 1;
	return a->release ? strverscmp(b->release, a->release) : strverscmp(b->path, a->path);
}

struct error *boot_images_list(const struct file_source *root, GPtrArray **ret)
{
	static const char *const unified[] = { "/boot/EFI/Linux", "/boot/efi/EFI/Linux", "/efi/EFI/Linux" };
	g_autoptr(GPtrArray) images = g_ptr_array_new_with_free_func(boot_image_destroy);
	SCOPED(error_release) struct error *err = add_from(root, "/boot", NULL, images);

	/* OSTree, Arch and Fedora keep the image beside its modules. */
	add_from_each_in(root, "/usr/lib/modules", true, images);
	add_from_each_in(root, "/boot/ostree", false, images);
	for (size_t i = 0; i < G_N_ELEMENTS(unified); i++)
		error_destroy(add_from(root, unified[i], NULL, images));
	if (err && !images->len)
		return TAKE(err);
	g_ptr_array_sort(images, compare_newest_first);
	*ret = TAKE(images);
	return NULL;
}
