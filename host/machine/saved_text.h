/*
 * The code of a kernel's sampled functions, as a recording keeps it from the kernel's memory. A zeroed struct
 * has none.
 */
#pragma once

#include "host/perfdata/notes/code_notes.h"
#include "host/symbols/kernel/kernel_symbols.h"

struct saved_text {
	const struct kernel_symbols *kernel; /* Borrowed: the one that ran when the code was read. */
	GByteArray *bytes;
	GArray *extents;
};

void saved_text_deinit(struct saved_text *saved);

/* Takes the payload of a NOTE_CODE, and leaves @cur overrun if that is damaged. @kernel may be NULL. */
void saved_text_load(struct saved_text *saved, const struct kernel_symbols *kernel, struct cursor *cur);

/* Whether two recorded kernels have the same code in @module, or for NULL in the kernel proper. Either may be
 * NULL. */
bool saved_text_is_shared(const struct kernel_symbols *a, const struct kernel_symbols *b, const char *module);

/* Lends the code of @kernel from @address, which lies in @module or NULL, to the end of its function. It may
 * be empty. */
struct cursor saved_text_at(const struct saved_text *saved, const struct kernel_symbols *kernel,
			    const char *module, uint64_t address);
