/*
 * Notes 26 to 29: what vCPUs ran and did, and how their processes ended. docs/format.md has the layouts.
 * A *_decode() lends the note's strings, and returns false for a damaged payload.
 */
#pragma once

#include "host/arch/exits.h"
#include "host/perfdata/notes/note.h"

/* From now on the thread runs this vCPU. */
struct run_note {
	int32_t tid, vcpu;
	uint32_t vm_number; /* Among its process's, from 1. */
};

struct note *run_note_encode(int32_t pid, uint64_t time_ns, const struct run_note *run);
bool run_note_decode(const struct note *note, struct run_note *ret);

/* The thread's open exit leaves this access to the hypervisor. */
struct msr_note {
	int32_t tid;
	uint32_t number, is_write;
};

struct note *msr_note_encode(int32_t pid, uint64_t time_ns, const struct msr_note *msr);
bool msr_note_decode(const struct note *note, struct msr_note *ret);

/* These numbers are stored in recordings. */
enum event_kind {
	EVENT_UCALL, /* One that reports no failure. It has no stack. */
	EVENT_RUNNING,
	EVENT_HALTED,
	EVENT_ASSERTION, /* This and those after it are failures. */
	EVENT_FAULT,
	EVENT_TRIPLE_FAULT,
	EVENT_FAILURE_EXIT,
	EVENT_KINDS,
};

enum event_flag {
	EVENT_IS_NESTED = 1,
	EVENT_IS_OF_ELF = 2, /* And not of the hypervisor's own code. */
	EVENT_IS_WILD =
		4, /* The guest ran at @target, where there is no code. The stack begins with its caller. */
	EVENT_IS_OVERFLOW = 8,
};

/* What a guest with no operating system did, at the thread's next exit. A string that it lacks is empty. */
struct event_note {
	uint32_t kind, flags;
	int32_t tid;
	struct fault fault; /* Without its kind and its vector's name. */
	uint64_t target;
	const char *ucall, *expression, *message, *file;
	uint32_t line;
	struct cursor chain;
};

struct note *event_note_encode(int32_t pid, uint64_t time_ns, const struct event_note *event);
bool event_note_decode(const struct note *note, struct event_note *ret);

enum {
	STATUS_SIGNALLED = 128
};

/* Of a hypervisor or, for the host's pid, of the recorded command. */
struct end_note {
	uint32_t status; /* As a shell gives it. */
	uint32_t was_stopped; /* By the recorder, which then had no status. */
	const char *no_events; /* Why its guests' events could not be recorded, or "". */
};

struct note *end_note_encode(int32_t pid, uint64_t time_ns, const struct end_note *end);
bool end_note_decode(const struct note *note, struct end_note *ret);
