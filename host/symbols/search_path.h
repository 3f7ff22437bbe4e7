/* Where one machine's ELF files may be, and the search for a file and for its debug information. */
#pragma once

#include "host/base/file_source.h"
#include "host/base/warnings.h"
#include "host/symbols/elf_file.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* Any pointer may be NULL. */
struct search_path {
	const struct file_source *root;
	const struct file_source *cache; /* perf's build-id cache, which is only read. */
	bool may_download; /* The servers in $DEBUGINFOD_URLS may be told these files' build ids. */
	const struct warnings *warnings; /* Of what is skipped in a file, or missing beside it. */
	/* Stands in for debuginfod_open(), where that cannot be called. Or NULL. */
	int (*download)(void *context, const struct build_id *id, bool debug);
	void *download_context;
};

/*
 * Opens @path in the root. If @id is known the file must have it, and the cache and debuginfod are tried too;
 * a file with another id fails with ESTALE. A slow root is tried last.
 */
struct error *search_path_open(const struct search_path *search_path, const char *path,
			       const struct build_id *id, struct elf_file **ret);

/* A file of the cache, such as "kallsyms", for the build @id. */
struct error *search_path_open_cached(const struct search_path *search_path, const struct build_id *id,
				      const char *kind, int *ret);

/* The debug file of @file, or NULL. @path is where @file was found, or NULL. */
struct elf_file *search_path_find_debug(const struct search_path *search_path, const struct elf_file *file,
					const char *path);

/* Whether @file keeps part of its DWARF in a file that it shares with others. *@ret is that file, or NULL. */
bool search_path_find_shared_debug(const struct search_path *search_path, const struct elf_file *file,
				   struct elf_file **ret);
