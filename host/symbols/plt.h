/* Names the stubs of a procedure linkage table, which have no symbols, as FUNCTION@plt. */
#pragma once

#include "host/symbols/elf_file.h"

/* A word of the global offset table that the loader fills. */
struct plt_slot {
	uint64_t address;
	const char *name; /* It belongs to the file. */
	uint64_t definition; /* The file's own function of that name, or 0. */
};

/* Each struct plt_slot, by a pointer to its address. */
GHashTable *plt_slots_read(const struct elf_file *file);

/* Visits none where the architecture's stubs are unknown. The names are kept in @names. */
void plt_for_each(const struct elf_file *file, GStringChunk *names,
		  void (*visit)(void *context, uint64_t start, uint64_t size, const char *name),
		  void *context);
