/* A program, library, module or kernel image with its debug file, which it owns. Lines load on first use. */
#pragma once

#include "host/base/file_source.h"
#include "host/symbols/elf_file.h"
#include "host/symbols/lines.h"
#include "host/symbols/symtab.h"

struct binary {
	struct elf_file *file, *debug; /* @debug may be NULL. */
	struct symtab *symbols;
	bool stripped; /* Only the exported functions are known. */
	bool lines_tried;
	struct lines *lines;
};

/* Where one machine's files may be. Either may be NULL. */
struct binary_places {
	const struct file_source *root;
	const struct file_source *cache; /* perf's build-id cache, which is only read. */
};

/* Takes @file over. */
struct binary *binary_create(struct elf_file *file, const struct binary_places *places);
void binary_destroy(struct binary *binary); /* Accepts NULL. */
DEFINE_RELEASE(binary)

/*
 * Opens @path in the root. If @id is known the file must have it, and the cache and debuginfod are tried too;
 * a file with another id fails with ESTALE.
 */
struct error *binary_open(const struct binary_places *places, const char *path, const struct build_id *id,
			  struct binary **ret);

/* A file of the cache, such as "kallsyms", for the build @id. */
struct error *binary_open_cached(const struct binary_places *places, const struct build_id *id,
				 const char *kind, int *ret);

const char *binary_find_line(struct binary *binary, uint64_t address, int *ret_line);
