/*
 * Describes processes, the host's kernel and VMs on threads of its own, since that can take seconds and
 * draining the rings must never wait. Its functions are for the recorder's thread.
 */
#pragma once

#include "host/base/warnings.h"
#include "host/perfdata/writer.h"
#include "host/record/synthesis/batches.h"
#include "host/stacks/guest_source.h"

/* Hears of each process that may be sampled, soon after it starts.
 * It is called on the synthesizer's threads. */
struct process_hook {
	void (*on_process)(void *context, int32_t pid);
	void *context;
};

/* All borrowed.
 * Those that a thread still uses when it is abandoned must stay valid until the process ends. */
struct synthesizer_sources {
	const struct file_source *host_root;
	const struct kernel_symbols *host_kernel, *default_guest_kernel; /* From flags, or NULL. */
	struct guest_source *guests; /* Hears of each VM. */
	struct process_hook processes; /* Optional. */
	const struct warnings *warnings; /* Must be thread-safe. */
};

struct synthesizer;

struct synthesizer *synthesizer_create(const struct event *event, const struct synthesizer_sources *sources);
/* Returns false, and frees nothing, if a thread is stuck. */
bool synthesizer_destroy(struct synthesizer *synthesizer);

/* The host's kernel and the default guest's. */
void synthesizer_read_kernels(struct synthesizer *synthesizer, uint64_t time_ns);
/* The processes @pids, or all if that is NULL. */
void synthesizer_start(struct synthesizer *synthesizer, GArray *pids);
/* A process that has become a target since the start. */
void synthesizer_add_description(struct synthesizer *synthesizer, int32_t pid, uint64_t time_ns);
bool synthesizer_owes_descriptions(struct synthesizer *synthesizer);
/* A process that a vCPU has waited behind: the name of its VM, if it runs one. */
void synthesizer_add_unrecorded_vm(struct synthesizer *synthesizer, int32_t pid, uint64_t time_ns);
/* A process that serves the VM of another. */
void synthesizer_add_helper(struct synthesizer *synthesizer, int32_t pid, int32_t hypervisor_pid,
			    uint64_t time_ns);
void synthesizer_add_process(struct synthesizer *synthesizer, int32_t pid);
void synthesizer_add_vm(struct synthesizer *synthesizer, int32_t pid, uint64_t time_ns);
void synthesizer_add_vcpu(struct synthesizer *synthesizer, int32_t pid, int32_t tid, uint64_t time_ns);

/* As guest_sink.add_kernel(). */
void synthesizer_add_guest_kernel(struct synthesizer *synthesizer, const struct kernel_symbols *outline,
				  const GPtrArray *notes);

/* Looks whether the host's modules have changed. Call it about once a second. */
void synthesizer_refresh(struct synthesizer *synthesizer, uint64_t time_ns);

/* What it has finished. */
struct batches *synthesizer_batches(struct synthesizer *synthesizer);
bool synthesizer_is_idle(struct synthesizer *synthesizer);

/* The names of the VMs that have had @pid, or NULL. The caller frees them. */
char *synthesizer_vm_name(struct synthesizer *synthesizer, int32_t pid);

/* perf tells guests apart only if the table of build ids lists them. */
void synthesizer_write_build_ids(struct synthesizer *synthesizer, struct writer *writer);
