/*
 * Note 22: cgroups' CPU quotas, the threads that they limit, and their throttling counters. docs/format.md
 * has the layouts. Whoever receives a note owns it.
 */
#pragma once

#include "host/perfdata/notes/note.h"

/* A payload starts with one of these as a u32. The numbers are stored in recordings. */
enum quota_note_kind {
	QUOTA_NOTE_CGROUP = 1,
	QUOTA_NOTE_THREAD = 2,
	QUOTA_NOTE_COUNTERS = 3,
};

/* The note's kind, which may be unknown. *@ret_body is for that kind's functions below. */
uint32_t quota_note_open(const struct note *note, struct cursor *ret_body);

struct quota_cgroup_note {
	uint32_t number;
	uint64_t quota_ns, period_ns;
	const char *path;
};

struct note *quota_cgroup_note_encode(uint64_t time_ns, const struct quota_cgroup_note *cgroup);
/* The path points into the note. */
struct quota_cgroup_note quota_cgroup_note_read(struct cursor *body);

/* A thread's note lists the number of each cgroup whose quota limits it, from the innermost. */
struct note *quota_thread_note_create(uint64_t time_ns, int32_t tid);
void quota_thread_note_add(struct note *note, uint32_t cgroup);
int32_t quota_thread_note_read_tid(struct cursor *body);
/* After the tid. False at the end of the list. */
bool quota_thread_note_next(struct cursor *body, uint32_t *ret_cgroup);

/* From a cgroup's cpu.stat. */
struct quota_counters {
	uint32_t cgroup;
	uint64_t nr_throttled, throttled_ns;
};

struct note *quota_counters_note_create(uint64_t time_ns);
void quota_counters_note_add(struct note *note, const struct quota_counters *counters);
/* False at the end of the list, or where it is cut short. */
bool quota_counters_note_next(struct cursor *body, struct quota_counters *ret);
