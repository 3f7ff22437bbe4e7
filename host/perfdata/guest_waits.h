/* The samples of record --off-cpu, each a stretch for which a guest's thread waited. See docs/format.md. */
#pragma once

#include "host/perfdata/event.h"

#define WAITS_EVENT "kvmprof:off_cpu"
#define WAIT_SLOT_NS UINT64_C(50000000) /* Threads are looked at once in each. */

enum {
	MOST_WAIT_SLOTS = 1200 /* In one sample. */
};

/* These numbers are stored in recordings. */
enum wait_kind {
	WAITS_FOR_NOTHING, /* It runs, or has ended. */
	WAITS_FOR_OTHER,
	WAITS_FOR_DISK,
	WAITS_FOR_LOCK,
	WAITS_FOR_NETWORK,
	WAITS_FOR_TIMER,
	WAITS_FOR_VCPU,
	WAITS_FOR_PIPE,
	WAITS_FOR_PAGING,
	WAITS_FOR_EVENT,
	WAITS_IDLY,
	WAIT_KINDS,
};

/* A sample's address holds these. The last two are only in what kvmprof ps reads. */
struct wait_details {
	enum wait_kind kind;
	char state;
	int32_t parent_pid;
};

static inline uint64_t wait_details_pack(struct wait_details details)
{
	return details.kind | (uint64_t)(uint8_t)details.state << 8 |
	       (uint64_t)(uint32_t)details.parent_pid << 32;
}

static inline struct wait_details wait_details_unpack(uint64_t address)
{
	return (struct wait_details){ (uint8_t)address < WAIT_KINDS ? (enum wait_kind)(uint8_t)address
								    : WAITS_FOR_OTHER,
				      (char)(address >> 8), (int32_t)(address >> 32) };
}

static inline const char *wait_kind_name(enum wait_kind kind)
{
	static const char *const names[WAIT_KINDS] = { "-",    "other", "disk",	  "lock",  "network", "timer",
						       "vcpu", "pipe",	"paging", "event", "idle" };

	return names[kind];
}

/* Whether a thread that waits so may only be waiting for work. */
static inline bool wait_kind_is_idle(enum wait_kind kind)
{
	return kind == WAITS_FOR_EVENT || kind == WAITS_IDLY;
}

/* No other auxiliary event has periods. */
static inline bool event_has_waits(const struct event *event)
{
	return event->is_auxiliary && event->attr.sample_type & PERF_SAMPLE_PERIOD;
}

static inline bool events_have_waits(const struct event_list *events)
{
	bool any = false;

	for (uint32_t i = 0; i < events->events->len; i++)
		any |= event_has_waits(event_list_at(events, i));
	return any;
}
