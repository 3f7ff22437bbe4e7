/*
 * Notes 17 and 18: a guest's BPF programs, and the saved code of a kernel's sampled functions.
 * docs/format.md has the layouts. Whoever receives a note owns it.
 *
 * Both payloads are lists. A *_next() takes a cursor that starts as the note_payload(). It returns false at
 * the end, and leaves the cursor overrun if the list is damaged. What it yields points into the note.
 */
#pragma once

#include "host/perfdata/notes/note.h"

/* A BPF program that was found in a guest's memory. */
struct guest_program {
	uint64_t start, end;
	char name[128];
};

/* An entry of a NOTE_PROGRAMS. */
struct program_change {
	uint64_t address;
	uint32_t size;
	const char *name; /* "" for a program that was unloaded. */
};

void program_change_put(struct note *note, const struct program_change *change);
bool program_change_next(struct cursor *changes, struct program_change *ret);

/*
 * Appends to @notes those for a guest whose programs were @before at @before_ns, and are @now at @now_ns.
 * Both are arrays of struct guest_program. If nothing has changed there are none.
 */
void ksymbols_note_programs(int32_t pid, const GArray *before, uint64_t before_ns, const GArray *now,
			    uint64_t now_ns, GPtrArray *notes);

/* An entry of a NOTE_CODE. */
struct saved_function {
	uint64_t address;
	uint32_t size;
	const uint8_t *bytes;
};

/* An empty NOTE_CODE, about the machine's last kernel. */
struct note *saved_text_note(int32_t pid);
void saved_text_note_add(struct note *note, uint64_t address, const uint8_t *bytes, size_t size);
bool saved_function_next(struct cursor *functions, struct saved_function *ret);
