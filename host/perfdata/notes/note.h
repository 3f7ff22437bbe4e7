/* What kvmprof adds to a perf.data file, in records that perf skips. docs/format.md has the layout. */
#pragma once

#include "host/base/cursor.h"
#include "host/base/error.h"

enum {
	NOTE_FORMAT_VERSION = 1
};

/* These numbers are stored in recordings. */
enum note_kind {
	NOTE_FEATURE = 1,
	NOTE_END = 2,
	NOTE_VM = 3,
	NOTE_VCPU = 4,
	NOTE_SYMBOLS = 5,
	NOTE_KERNEL = 6,
	NOTE_PROBLEM = 7,
	NOTE_FILE = 8,
	NOTE_TASK = 9,
	NOTE_TASK_MAP = 10,
	NOTE_TASK_FILE = 11,
	NOTE_TASK_NAMES = 12,
	NOTE_CHAINS = 13,
	NOTE_AUXILIARY = 14,
	NOTE_UNRECORDED_VM = 15,
	NOTE_JIT = 16,
	NOTE_PROGRAMS = 17,
	NOTE_CODE = 18,
	NOTE_WARNING = 19,
	NOTE_DROPS = 20,
	NOTE_HELPER = 21,
	NOTE_QUOTA = 22,
	NOTE_MARKS_NESTED = 25,
	NOTE_RUN = 26,
	NOTE_MSR = 27,
	NOTE_EVENT = 28,
	NOTE_PROCESS_END = 29,
	NOTE_GUEST_ELF = 30,
	NOTE_TASK_LINES = 31,
	NOTE_TASK_CODE = 32,
	NOTE_USER_CHAIN = 33,
	NOTE_DEVICES = 34,
	NOTE_DISKS = 35,
};

struct note {
	uint16_t kind;
	int32_t pid; /* The machine that it is about. */
	uint64_t time_ns; /* When it was true. */
	bool swap;
	GByteArray *payload; /* Owned. */
};

struct note *note_create(enum note_kind kind, int32_t pid, uint64_t time_ns);
void note_destroy(struct note *note);
DEFINE_RELEASE(note)

static inline struct cursor note_payload(const struct note *note)
{
	return cursor_make(note->payload->data, note->payload->len, note->swap);
}

/* For the kinds whose payload is one string. Decoding lends it, and returns false for a damaged payload. */
struct note *note_text_encode(enum note_kind kind, int32_t pid, uint64_t time_ns, const char *text);
bool note_text_decode(const struct note *note, const char **ret);

/* Appends as many records as the payload needs. */
void note_encode(const struct note *note, GByteArray *out);

/* An array that owns its notes. */
GPtrArray *note_list_create(void);
GByteArray *note_list_encode(const GPtrArray *notes);

/*
 * Takes the body of the next RECORD_NOTE. *@partial holds a note between its records, and starts as NULL.
 * *@ret is a note that this record completed, or NULL.
 */
struct error *note_decode(struct cursor body, struct note **partial, struct note **ret);
