/*
 * Finds the threads that are on a CPU while a vCPU waits for it, and writes their names. It follows the whole
 * host's switches, wakeups and names, so that no other thread's name need be stored.
 */
#pragma once

#include "host/perfdata/record.h"

struct rival_hooks {
	bool (*is_vcpu)(void *context, int32_t tid);
	bool (*is_described)(void *context, int32_t pid); /* The file has its threads' names anyway. */
	void (*meet)(void *context, int32_t pid, uint64_t time_ns); /* One of its threads has been named. */
	void *context;
};

struct rivals;

/* The names will be records of @event. */
struct rivals *rivals_create(const struct event *event, const struct rival_hooks *hooks);
void rivals_destroy(struct rivals *rivals);

/* These take one drain's records in any order. The first takes switches, names, forks and exits. */
void rivals_add_record(struct rivals *rivals, const struct record *record);
void rivals_add_wakeup(struct rivals *rivals, uint64_t time_ns, int32_t tid, uint32_t cpu);
void rivals_add_migration(struct rivals *rivals, uint64_t time_ns, int32_t tid, uint32_t cpu);

/* Appends a COMM record for each new rival. */
void rivals_end_drain(struct rivals *rivals, GByteArray *out);
