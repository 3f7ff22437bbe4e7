/* Names the stubs of a procedure linkage table, which have no symbols, as FUNCTION@plt. */
#pragma once

#include "host/symbols/elf_file.h"

/* Visits none where the architecture's stubs are unknown. The names are kept in @names. */
void plt_for_each(const struct elf_file *file, GStringChunk *names,
		  void (*visit)(void *context, uint64_t start, uint64_t size, const char *name),
		  void *context);
