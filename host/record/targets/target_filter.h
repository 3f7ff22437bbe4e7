/*
 * Keeps out of a recording what is not its target's. To follow VMs that start later, or to learn who keeps a
 * vCPU waiting, events are opened on whole CPUs, and the kernel then tells of every process on the host.
 * It belongs to the recorder's thread.
 */
#pragma once

#include "host/record/targets/test_programs.h"
#include "host/record/targets/vm_watch.h"

/* All borrowed. */
struct target_filter_parts {
	const struct event_list *events;
	const struct resolved_target *target;
	const struct vm_watch *watch;
	const struct test_programs *test_programs;
	struct synthesizer *synthesizer;
	bool keeps_io_values; /* Of guests with an operating system too. */
};

struct target_filter;

struct target_filter *target_filter_create(const struct target_filter_parts *parts);
void target_filter_destroy(struct target_filter *filter);
DEFINE_RELEASE(target_filter)

/* Has the targets that already run described. The watch must have met the VMs among them. */
void target_filter_start(struct target_filter *filter);

/* For events that take no heed of the target. With VMs as the target, it is the watch that chooses. */
bool target_filter_may_have(const struct target_filter *filter, int32_t pid);

/* Whether to store a record that the watch has let through. It may blank parts of the record's @bytes. */
bool target_filter_pass(struct target_filter *filter, const struct record *record, uint8_t *bytes,
			size_t size);

/* Appends the records that those which have passed turn out to need. */
void target_filter_end_drain(struct target_filter *filter, GByteArray *out);

/* Whether the round should stay open for the description of a new target. */
bool target_filter_holds_round(const struct target_filter *filter);
