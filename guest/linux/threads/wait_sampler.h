/*
 * Samples a Linux guest's waiting threads through time. Each look reads the threads that have lately run, and
 * a fixed number of the others in turn. A thread's count of switches shows that it has stayed where it was in
 * between, so its stack is read once for each wait.
 */
#pragma once

#include "guest/linux/threads/blocked.h"

struct wait_sampler;

/* Lists the threads. Borrows @tools. */
struct wait_sampler *wait_sampler_create(const struct thread_tools *tools);
/* Gives what it has not yet given. It reads nothing, since the kernel may have gone. */
void wait_sampler_destroy(struct wait_sampler *sampler);

/* Time counts from the first look. The last one reads every thread, and gives all waits. */
void wait_sampler_look(struct wait_sampler *sampler, uint64_t time_ns, bool is_last);
