/* Tells the BPF program and the tracer which Linux kernel runs in which VM. */
#pragma once

#include "guest/stacks/probe.h"
#include "guest/stacks/stack_drops.h"
#include "guest/stacks/tracer.h"

struct roster;

/* Borrows @probe. */
struct roster *roster_create(const struct probe *probe);
void roster_destroy(struct roster *roster);

/* From any thread. With NULL @insides, the VM's kernel has gone. */
struct error *roster_update(struct roster *roster, int32_t pid, struct linux_insides *insides);

/* At the end: a kernel that is known by now was found too late for the samples that lack it. */
void roster_settle_drops(struct roster *roster, struct stack_drops *drops);

/* On the tracer's thread: the first passes on what has changed, the second drops the VMs that have ended. */
void roster_inform(struct roster *roster, struct tracer *tracer);
void roster_sweep(struct roster *roster, struct tracer *tracer, int64_t now_us);
