/*
 * Notes 9 to 13 and 31 to 33: the tasks inside guests, with their maps, files, names, lines, code and call
 * chains. docs/format.md has the layouts. Whoever receives a note owns it.
 *
 * A *_decode() returns false for a damaged payload. A *_next() reads one entry of a list. It returns false at
 * the end, and leaves the cursor overrun if the list is damaged. Decoded strings and cursors point into the
 * note.
 */
#pragma once

#include "host/base/build_id.h"
#include "host/perfdata/chain.h"
#include "host/perfdata/notes/note.h"

struct task_note {
	uint32_t number;
	int32_t pid, tid;
	uint32_t space; /* The number of its address space. Space 0 has no maps. */
	const char *comm;
	const char *exe, *cgroup; /* Paths, or "". */
};

struct note *task_note_encode(int32_t vm, const struct task_note *task);
bool task_note_decode(const struct note *note, struct task_note *ret);

struct task_map_note {
	uint32_t space, file; /* Numbers. */
	uint64_t start, end, file_off;
};

struct note *task_map_note_encode(int32_t vm, const struct task_map_note *map);
bool task_map_note_decode(const struct note *note, struct task_map_note *ret);

struct task_file_note {
	uint32_t number;
	const char *path;
	struct build_id build_id;
};

struct note *guest_note_file(int32_t vm, uint32_t number, const char *path, const struct build_id *id);
bool task_file_note_decode(const struct note *note, struct task_file_note *ret);

/* A later note about the same file adds to an earlier one. */
struct task_names_note {
	uint32_t file;
	uint64_t bias; /* From file offset to link-time address. */
	const char *unresolved_reason; /* Why the file's other addresses have no name. */
	struct cursor functions; /* For task_function_next(). */
};

struct task_function {
	uint64_t file_off, size;
	const char *name;
};

struct note *guest_note_names(int32_t vm, uint32_t file, uint64_t bias, const char *unresolved_reason);
void guest_note_put_function(struct note *names, uint64_t file_off, uint64_t size, const char *name);
bool task_names_note_decode(const struct note *note, struct task_names_note *ret);
bool task_function_next(struct cursor *functions, struct task_function *ret);

/* A NOTE_TASK_LINES or NOTE_TASK_CODE: a list of entries about offsets in one file. */
struct note *task_entries_note(enum note_kind kind, int32_t vm, uint32_t file);
/* Returns the file's number. */
uint32_t task_entries_open(const struct note *note, struct cursor *ret);

struct task_entry {
	uint64_t file_off;
	struct cursor bytes; /* A function's code, or a struct task_line for each function at an address. */
};

void task_entry_put(struct note *note, uint64_t file_off, const void *bytes, size_t size);
bool task_entry_next(struct cursor *entries, struct task_entry *ret);

/* They come from the innermost inlined function on. The last is the symbol itself, and has no name. */
struct task_line {
	const char *function, *path;
	uint32_t number;
};

void task_line_put(GByteArray *lines, const struct task_line *line);
bool task_line_next(struct cursor *lines, struct task_line *ret);

/* The user stack of a host thread's next sample, in place of the kernel's. Its task has only Python's files.
 */
struct note *user_chain_note_encode(int32_t pid, uint64_t time_ns, int32_t tid, const struct chain *chain);
bool user_chain_note_decode(const struct note *note, int32_t *ret_tid, struct cursor *ret_words);

/* The rest of a call chain, which samples refer to by its number. */
struct numbered_chain {
	uint64_t number;
	struct cursor words; /* Of u64. */
};

/* Appends to a NOTE_CHAINS. */
void guest_note_put_chain(struct note *chains, uint64_t number, const uint64_t *words, size_t count);
/* @chains starts as the note_payload() of a NOTE_CHAINS. */
bool numbered_chain_next(struct cursor *chains, struct numbered_chain *ret);
