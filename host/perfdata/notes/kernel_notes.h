/*
 * Notes 5 and 6: symbol tables, and the kernels that refer to them by number. docs/format.md has the layouts.
 * Whoever receives a note owns it. A *_decode() returns false for a damaged payload. Decoded strings and
 * frames point into the note.
 */
#pragma once

#include "host/base/build_id.h"
#include "host/perfdata/notes/note.h"

struct symbols_note {
	uint32_t number;
	const uint8_t *frame; /* From symtab_encode(). Nothing here unpacks it. */
	size_t size;
};

/* The note has no time, so that it comes before every kernel that refers to it. */
struct note *symbols_note_encode(const struct symbols_note *symbols);
bool symbols_note_decode(const struct note *note, struct symbols_note *ret);

/* The code of a kernel or of one module. */
struct region_note {
	const char *name; /* A module's. NULL is stored as "". */
	uint64_t start, size;
	bool start_is_base; /* @start is the module's load address. */
	struct build_id build_id;
	uint32_t table; /* The number of its symbols, or 0. */
};

enum {
	KERNEL_NOTE_WELL_KNOWN = 5
};

struct kernel_note {
	const char *source, *release; /* NULL is stored as "". */
	uint64_t text_address, stext_address; /* Of _text and _stext, or 0. */
	struct region_note text;
	GArray *modules; /* struct region_note. Owned. */
	uint32_t variables; /* The number of their table, or 0. */
	uint64_t well_known[KERNEL_NOTE_WELL_KNOWN]; /* In the order of enum well_known_symbol. */
};

/* Accepts a zeroed struct. */
void kernel_note_deinit(struct kernel_note *kernel);

struct note *kernel_note_encode(int32_t pid, uint64_t time_ns, const struct kernel_note *kernel);
/* *@ret needs kernel_note_deinit() even after a failure. */
bool kernel_note_decode(const struct note *note, struct kernel_note *ret);

static inline struct region_note *kernel_note_module(const struct kernel_note *kernel, size_t index)
{
	return &g_array_index(kernel->modules, struct region_note, index);
}
