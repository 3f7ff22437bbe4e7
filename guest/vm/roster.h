/* Tells the BPF program and the tracer which Linux kernel runs in which VM. */
#pragma once

#include "guest/capture/bpf_sampler.h"
#include "guest/vm/stack_drops.h"
#include "guest/vm/tracer.h"

struct roster;

/* Borrows @bpf. */
struct roster *roster_create(const struct bpf_sampler *bpf);
void roster_destroy(struct roster *roster);

/* From any thread. With NULL @info, the VM's kernel has gone. */
struct error *roster_update(struct roster *roster, int32_t pid, struct linux_kernel_info *info);

/* At the end: a kernel that is known by now was found too late for the samples that lack it. */
void roster_settle_drops(struct roster *roster, struct stack_drops *drops);

/* On the tracer's thread: the first passes on what has changed, the second drops the VMs that have ended. */
void roster_inform(struct roster *roster, struct tracer *tracer);
void roster_sweep(struct roster *roster, struct tracer *tracer, int64_t now_us);
