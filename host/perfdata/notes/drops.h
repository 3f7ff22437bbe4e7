/* What a recorder had to leave out, counted by machine and cause. docs/format.md has the note's layout. */
#pragma once

#include "host/perfdata/notes/note.h"

/* These numbers are stored in recordings. */
enum drop_cause {
	DROP_BEFORE_KERNEL = 1,
	DROP_NO_KERNEL,
	DROP_UNKNOWN_CODE,
	DROP_UNREADABLE_TASK,
	DROP_ENCRYPTED,
	DROP_NO_SAMPLER,
	DROP_BEHIND,
	DROP_BESIDE_LOSS,
	DROP_BACKLOG,
	DROP_EXIT_RATE,
	DROP_EXIT_BEHIND,
	DROP_EXIT_NO_KERNEL,
	DROP_MAX_SIZE,
	DROP_DISK_FULL,
	DROP_WORKER_ENDED,
	DROP_NO_TYPES,
	DROP_WOKEN,
	DROP_CAUSES,
};

/* It owns its texts, which are printable. */
struct drop {
	int32_t pid; /* The machine's. */
	enum drop_cause cause;
	uint64_t count; /* Of samples or exits. It is 1 for a cause that stops the recording. */
	uint64_t span_ns; /* How long the cause lasted, or when it stopped the recording; or 0. */
	char *vm_name, *detail; /* Or NULL. */
};

/* An array of struct drop that owns them. */
GArray *drop_list_create(void);
/* The entry for @pid and @cause, made if need be. It is valid until the next call. */
struct drop *drop_list_get(GArray *drops, int32_t pid, enum drop_cause cause);
/* The last counts among @notes (struct note), which are in the order that they were written. */
GArray *drop_list_from_notes(const GPtrArray *notes);

struct note *drop_to_note(const struct drop *drop, uint64_t time_ns);

/* A word for programs, such as "recorder-behind". */
const char *drop_cause_key(enum drop_cause cause);
/* The caller frees these. The first is a sentence about one machine. */
char *drop_explain(const struct drop *drop);
/* ", 5 without stacks (the recorder fell behind)" for each cause, over all machines. */
char *drop_list_summarise(const GArray *drops);
