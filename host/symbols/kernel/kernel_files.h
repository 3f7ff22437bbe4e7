/* Finds a kernel's symbols among a machine's files, or in files that the user named. */
#pragma once

#include "host/base/warnings.h"
#include "host/symbols/kernel/kernel_symbols.h"

/* Any may be NULL, and the texts may be pipes. */
struct kernel_paths {
	const char *kallsyms, *modules, *vmlinux;
	struct search_path search_path; /* Of the image's debug files. */
};

/* *@ret is NULL if no path is given. */
struct error *kernel_files_read_paths(const struct kernel_paths *paths, struct kernel_symbols **ret);

/* The release in the text of /proc/version, or NULL. The caller frees it. */
char *kernel_files_release_in(const char *version);

/* The release and build id in @root's proc and sys. What is not there stays unknown. */
void kernel_files_identify(const struct file_source *root, struct kernel_symbols *kernel);

/* Whether the kernel that runs in @root has the build @id or, where an id is unknown, the @release. */
bool kernel_files_is_running(const struct file_source *root, const char *release, const struct build_id *id);

/* Adds the modules in proc/modules, without their symbols. */
struct error *kernel_files_read_module_list(const struct file_source *root, struct kernel_symbols *kernel);

/* The same, with their build ids. */
struct error *kernel_files_read_modules(const struct file_source *root, struct kernel_symbols *kernel);

/* The kernel that runs in @root. Trouble with its modules is only a warning. */
struct error *kernel_files_read_running(const struct file_source *root, const struct warnings *warnings,
					struct kernel_symbols **ret);

/* The same from the contents of proc/kallsyms, proc/modules, proc/version and sys/kernel/notes. All but the
 * first may be NULL. @label goes before their paths in messages. */
struct error *kernel_files_parse_running(const char *label, GBytes *const contents[4],
					 const struct warnings *warnings, struct kernel_symbols **ret);

/* A vmlinux with the build @id, from the cache or the usual places, or NULL. @tried hears of each path. */
struct kernel_symbols *kernel_files_find_build(const struct search_path *search_path, const char *release,
					       const struct build_id *id, const struct warnings *tried);

/* The image at @path, or NULL. If @id is known it must be that build. */
struct kernel_symbols *kernel_files_open_image(const struct search_path *search_path, const char *path,
					       const struct build_id *id);

/* Module name to path, for the modules under lib/modules/@release. */
GHashTable *kernel_files_index_modules(const struct file_source *root, const char *release);
