/*
 * Describes processes, kernels and VMs on threads of its own, since that can take seconds or hang on a
 * guest's files, and draining the rings must never wait. Its functions are for the recorder's thread.
 */
#pragma once

#include "host/base/warnings.h"
#include "host/perfdata/writer.h"
#include "host/record/batches.h"

struct kernel_finding {
	struct kernel_symbols *kernel; /* If it is new, or has changed. */
	bool gone; /* The last one no longer runs. */
	uint64_t gone_ns; /* When its samples show that it stopped, or 0. */
	bool confirmed; /* The last one was seen to be still running. */
	GArray *programs; /* struct guest_program, or NULL where they are not known. */
};

/* Finds guests' kernels. It is called on the describer's threads, but never twice at once for one guest. */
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
 * It is called on the describer's threads. */
struct process_greeter {
	void (*meet)(void *context, int32_t pid);
	void *context;
};

/* All borrowed.
 * Those that a thread still uses when it is abandoned must stay valid until the process ends. */
struct describer_sources {
	const struct file_source *host_root;
	const struct kernel_symbols *host_kernel, *default_guest_kernel; /* From flags, or NULL. */
	struct guest_kernel_source guests;
	struct process_greeter processes; /* Optional. */
	const struct warnings *warnings; /* Must be thread-safe. */
};

struct describer;

struct describer *describer_create(const struct event *event, const struct describer_sources *sources);
/* Returns false, and frees nothing, if a thread is stuck. */
bool describer_destroy(struct describer *describer);

/* The host's kernel and the default guest's, and the processes @pids, or all if that is NULL. */
void describer_start(struct describer *describer, GArray *pids, uint64_t time_ns);
/* A process that has become a target since the start. */
void describer_add_description(struct describer *describer, int32_t pid, uint64_t time_ns);
bool describer_owes_descriptions(struct describer *describer);
/* A process that a vCPU has waited behind: the name of its VM, if it runs one. */
void describer_add_bystander(struct describer *describer, int32_t pid, uint64_t time_ns);
/* A process that serves the VM of another. */
void describer_add_helper(struct describer *describer, int32_t pid, int32_t hypervisor_pid, uint64_t time_ns);
void describer_add_process(struct describer *describer, int32_t pid);
void describer_add_vm(struct describer *describer, int32_t pid, uint64_t time_ns);
void describer_add_vcpu(struct describer *describer, int32_t pid, int32_t tid, uint64_t time_ns);

/* Looks again for kernels that are missing or have changed. Call it about once a second. */
void describer_refresh(struct describer *describer, uint64_t time_ns);

/* What it has finished. */
struct batches *describer_batches(struct describer *describer);
bool describer_is_idle(struct describer *describer);

/* The names of the VMs that have had @pid, or NULL. The caller frees them. */
char *describer_vm_name(struct describer *describer, int32_t pid);

/* perf tells guests apart only if the table of build ids lists them. */
void describer_write_build_ids(struct describer *describer, struct writer *writer);
