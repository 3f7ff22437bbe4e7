/*
 * Describes processes, kernels and VMs on threads of its own, since that can take seconds or hang on a
 * guest's files, and draining the rings must never wait. Its functions are for the recorder's thread.
 */
#pragma once

#include "host/base/warnings.h"
#include "host/perfdata/writer.h"
#include "host/record/synthesis/batches.h"

struct kernel_finding {
	struct kernel_symbols *kernel; /* If it is new, or has changed. */
	bool gone; /* The last one no longer runs. */
	uint64_t gone_ns; /* When its samples show that it stopped, or 0. */
	bool confirmed; /* The last one was seen to be still running. */
	GArray *programs; /* struct guest_program, or NULL where they are not known. */
};

/* Finds guests' kernels. It is called on the synthesizer's threads, but never twice at once for one guest. */
struct guest_kernel_source {
	/*
	 * An error says why the guest has no symbols so far. *@state is the source's own for that guest, and
	 * starts as NULL. @name may be NULL.
	 */
	struct error *(*read)(void *context, int32_t pid, const char *name, void **state,
			      struct kernel_finding *ret);
	void (*forget)(void *state);
	void *context;
};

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
	struct guest_kernel_source guests;
	struct process_hook processes; /* Optional. */
	const struct warnings *warnings; /* Must be thread-safe. */
};

struct synthesizer;

struct synthesizer *synthesizer_create(const struct event *event, const struct synthesizer_sources *sources);
/* Returns false, and frees nothing, if a thread is stuck. */
bool synthesizer_destroy(struct synthesizer *synthesizer);

/* The host's kernel and the default guest's, and the processes @pids, or all if that is NULL. */
void synthesizer_start(struct synthesizer *synthesizer, GArray *pids, uint64_t time_ns);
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

/* Looks again for kernels that are missing or have changed. Call it about once a second. */
void synthesizer_refresh(struct synthesizer *synthesizer, uint64_t time_ns);

/* What it has finished. */
struct batches *synthesizer_batches(struct synthesizer *synthesizer);
bool synthesizer_is_idle(struct synthesizer *synthesizer);

/* The names of the VMs that have had @pid, or NULL. The caller frees them. */
char *synthesizer_vm_name(struct synthesizer *synthesizer, int32_t pid);

/* perf tells guests apart only if the table of build ids lists them. */
void synthesizer_write_build_ids(struct synthesizer *synthesizer, struct writer *writer);
