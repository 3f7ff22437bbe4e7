/*
 * Finds the threads that are on a CPU while a vCPU waits for it, and writes their names. It follows the whole
 * host's switches, wakeups and names, so that no other thread's name need be stored.
 */
#pragma once

#include "host/perfdata/record.h"

struct preemptor_hooks {
	bool (*is_vcpu)(void *context, int32_t tid);
	bool (*is_described)(void *context, int32_t pid); /* The file has its threads' names anyway. */
	void (*on_process)(void *context, int32_t pid,
			   uint64_t time_ns); /* One of its threads has been named. */
	void *context;
};

struct preemptors;

/* The names will be records of @event. */
struct preemptors *preemptors_create(const struct event *event, const struct preemptor_hooks *hooks);
void preemptors_destroy(struct preemptors *preemptors);

/* These take one drain's records in any order. The first takes switches, names, forks and exits. */
void preemptors_add_record(struct preemptors *preemptors, const struct record *record);
void preemptors_add_wakeup(struct preemptors *preemptors, uint64_t time_ns, int32_t tid, uint32_t cpu);
void preemptors_add_migration(struct preemptors *preemptors, uint64_t time_ns, int32_t tid, uint32_t cpu);

/* Appends a COMM record for each new preemptor. */
void preemptors_end_drain(struct preemptors *preemptors, GByteArray *out);
