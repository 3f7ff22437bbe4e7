/* The text of source files that DWARF names. Each is read once. DWARF is not trusted, so no path leaves its
 * root. */
#pragma once

#include "host/base/file_source.h"

#include <time.h>

struct source_file {
	GBytes *content;
	GArray *line_starts; /* size_t, and last the content's size. */
	time_t modified;
};

struct source_files;

/* Borrows @tree, which may be NULL. A path is looked for there first, with fewer and fewer of its
 * directories. */
struct source_files *source_files_create(const struct file_source *tree);
void source_files_destroy(struct source_files *files);
DEFINE_RELEASE(source_files)

/* NULL unless it is an ordinary file in the tree or in @root, which may be NULL.
 * It lives as long as @files. */
const struct source_file *source_files_open(struct source_files *files, const struct file_source *root,
					    const char *path);

/* The line with its tabs as blanks, or NULL if there is no such line. It need not be printable. The caller
 * frees it. */
char *source_file_line(const struct source_file *file, int number);
