/*
 * Tells, while recording, which hypervisors' guests are test programs: no address that the guest was seen at
 * is in the upper half, and nine in ten lie in the hypervisor's own code. It needs neither BPF nor the
 * guest's memory. It belongs to the recorder's thread.
 */
#pragma once

#include "host/perfdata/record.h"

struct test_programs;

struct test_programs *test_programs_create(const struct event_list *events);
void test_programs_destroy(struct test_programs *programs);
DEFINE_RELEASE(test_programs)

/* A map of a process that may end before its maps can be read. It must come before that process's samples. */
void test_programs_add_map(struct test_programs *programs, const struct map_record *map);
/* Takes any sample or fork of the target. Guests' samples and kvm_exit give addresses. */
void test_programs_observe(struct test_programs *programs, const struct record *record);

/* False for as long as there is no evidence. */
bool test_programs_has(const struct test_programs *programs, int32_t pid);
