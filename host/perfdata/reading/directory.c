#include "host/perfdata/reading/directory.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define HEADER_NAME "data"
#define PART_PREFIX HEADER_NAME "."

static bool is_directory(const char *path)
{
	return !g_str_equal(path, "-") && g_file_test(path, G_FILE_TEST_IS_DIR);
}

char *directory_header_path(const char *path)
{
	return is_directory(path) ? g_build_filename(path, HEADER_NAME, NULL) : g_strdup(path);
}

char *directory_of_recording(const char *path)
{
	g_autofree char *name = g_path_get_basename(path);

	if (is_directory(path))
		return g_strdup(path);
	return g_str_equal(name, HEADER_NAME) ? g_path_get_dirname(path) : NULL;
}

static int is_part(const struct dirent *entry)
{
	return g_str_has_prefix(entry->d_name, PART_PREFIX) &&
	       g_ascii_string_to_unsigned(entry->d_name + strlen(PART_PREFIX), 10, 0, G_MAXUINT, NULL, NULL);
}

struct error *directory_list_parts(const char *directory, GPtrArray **ret)
{
	g_autofree struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_part, versionsort);

	if (count < 0)
		return error_from_errno(errno, "cannot list the directory");
	*ret = g_ptr_array_new_with_free_func(g_free);
	for (int i = 0; i < count; i++) {
		g_ptr_array_add(*ret, g_strdup(entries[i]->d_name));
		free(entries[i]);
	}
	return NULL;
}

char *directory_kernel_file(const char *path, const char *name)
{
	g_autofree char *directory = directory_of_recording(path);
	g_autofree char *file = directory ? g_build_filename(directory, "kcore_dir", name, NULL) : NULL;

	return file && g_file_test(file, G_FILE_TEST_IS_REGULAR) ? TAKE(file) : NULL;
}
