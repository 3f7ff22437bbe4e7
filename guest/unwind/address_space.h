/* The code that one process of a guest has mapped. Maps may be added, but one that loses any is replaced. */
#pragma once

#include "guest/unwind/guest_file.h"

struct code_map {
	uint64_t start, end, file_off;
	struct guest_file *file; /* Borrowed. */
};

struct address_space {
	uint32_t number; /* In notes. */
	GArray *maps; /* struct code_map, ascending. */
	unsigned address_bits; /* Those above may sign a return address. 0 if it is not known. */
	uint64_t key[3]; /* What the system knows it by. */
	struct process_runtimes *runtimes; /* A share of its process's, or NULL. */
	GHashTable *runtime_files; /* Those whose maps the recording has for it, or NULL. */
};

struct address_space *address_space_create(uint32_t number);
/* These accept NULL. */
struct address_space *address_space_share(struct address_space *space);
void address_space_destroy(struct address_space *space);
const struct code_map *address_space_find(const struct address_space *space, uint64_t address);

/* NULL once its kernel has gone. */
const struct file_cache *address_space_cache(const struct address_space *space);
/* As the cache's read_process(). */
bool address_space_read(const struct address_space *space, uint64_t address, void *buffer, size_t size);
