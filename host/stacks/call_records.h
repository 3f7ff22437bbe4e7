/* Stacks from the CPU's last branch records (LBR),
 * which in one mode hold the calls that have not returned. */
#pragma once

#include "host/machine/threads.h"
#include "host/perfdata/chain.h"

static inline bool event_records_calls(const struct event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

/* Remembers each thread's latest stack. */
struct call_records;

struct call_records *call_records_create(void);
void call_records_destroy(struct call_records *records);

/*
 * Appends the user's frames, from @pc, which may be 0. A stack that fills the CPU's @capacity goes on as
 * @thread's previous one did, if they overlap; without a @thread it never does. It ends as cut where older
 * calls may have been dropped.
 */
void call_records_add_to_chain(struct call_records *records, const struct sample_extras *extras, uint64_t pc,
			       const struct thread *thread, uint32_t capacity, struct chain *chain);
