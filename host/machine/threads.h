/*
 * One machine's processes and threads. The table owns them all to the end, also those that have exited or
 * whose number was reused, so that a sample can keep an id and be named later.
 */
#pragma once

#include "host/base/intern.h"
#include "host/machine/addr_space.h"
#include "host/perfdata/record.h"

struct guest_task;
struct machine;

enum {
	NO_VCPU = -1
};

/* A process from its fork or exec to its exit or next exec. */
struct process {
	int32_t pid; /* -1 until it is known. */
	uint32_t live_threads;
	uint64_t exit_ns;
	const char *comm; /* Of its first thread, or NULL. */
	struct process *origin; /* What forked it, or what it was before an exec; or NULL. */
	uint64_t mount_namespace; /* Its inode, or 0. */
	/* No code of the new program has been sampled yet, so a stack may still end in @origin's code. */
	bool is_in_exec;
	struct addr_space space;
	struct machine *guest; /* The guest that it is the hypervisor of, or NULL. */
	const struct process *served; /* The hypervisor that it works for, as virtiofsd does, or NULL. */
};

/* A thread under one name, and for one vCPU. Once it has been sampled, a rename makes a new one. */
struct thread {
	uint32_t id;
	/* The pipeline's: the id of the thread that this one is merged into, plus one. */
	uint32_t merged_thread;
	int32_t tid;
	int32_t vcpu;
	/* Once @has_run: KVM's id for the vCPU, and which of the process's VMs that is in, from 1, or else 0.
	 */
	int32_t vcpu_id;
	uint32_t vm_number;
	uint32_t first_id; /* Of the threads that differ from it only in their vCPU. */
	bool has_run;
	const char *ucall; /* What its next exit is, in printable words, or NULL. */
	bool named, sampled, exited;
	const char *comm; /* Printable; ":TID" until it is named. */
	struct process *process;
	const struct guest_task *guest_task; /* What its vCPU ran at its latest sample, or NULL. */
	/* For Python on the host: the note with the user stack of its next sample, and of its latest; or
	 * NULL. */
	const struct note *next_user_chain, *user_chain;
	/* For a guest's own thread, from perf inject: its guest_task, or NULL. */
	const struct guest_task *as_task;
	const struct process *served; /* The process that a kernel thread works for, or NULL. */
};

struct recent_thread {
	int32_t key, pid;
	struct thread *thread; /* Or NULL. */
};

struct threads {
	GStringChunk *strings; /* Borrowed. */
	GPtrArray *all, *all_processes;
	GHashTable *by_tid, *by_pid;
	struct intern by_vcpu; /* (first id, VM, vCPU) to an id plus one. */
	GQueue exited; /* Processes whose maps are kept for late samples. */
	bool keeps_maps; /* No process loses its maps when it ends. */
	struct recent_thread *recent; /* A cache of @by_tid, which grows with it. */
	uint32_t recent_mask;
};

void threads_init(struct threads *threads, GStringChunk *strings);
void threads_deinit(struct threads *threads);

/* Creates the process if it is unknown. */
struct process *threads_process(struct threads *threads, int32_t pid);
struct thread *threads_find(const struct threads *threads, int32_t tid); /* Or NULL. */

static inline struct recent_thread *threads_recent(const struct threads *threads, int32_t key)
{
	return &threads->recent[(uint32_t)key & threads->recent_mask];
}

/* For threads_get(): a thread that has not been met lately. */
struct thread *threads_find_or_create(struct threads *threads, int32_t key, int32_t pid, int32_t tid);

/* Creates the thread if it is unknown. @cpu tells the idle threads apart. */
static inline struct thread *threads_get(struct threads *threads, int32_t pid, int32_t tid, uint32_t cpu)
{
	int32_t key = G_LIKELY(tid) || cpu > INT16_MAX ? tid : -2 - (int32_t)cpu;
	const struct recent_thread *recent = threads_recent(threads, key);

	return G_LIKELY(recent->thread && recent->key == key && recent->pid == pid)
		       ? recent->thread
		       : threads_find_or_create(threads, key, pid, tid);
}

/* Adds a thread to @process that cannot be looked up by tid. */
struct thread *threads_add_nameless(struct threads *threads, struct process *process, const char *comm);

/* With @exec the thread also moves to a new, empty process. */
struct thread *threads_rename(struct threads *threads, const struct comm_record *comm, bool exec,
			      uint64_t time_ns);
/* Puts the thread that runs another vCPU in the place of @thread, which is the one that its tid leads to. */
struct thread *threads_switch_vcpu(struct threads *threads, struct thread *thread, uint32_t vm_number,
				   int32_t vcpu_id);
/* @running: the record only describes a thread that was already there. */
void threads_fork(struct threads *threads, const struct task_record *task, bool running);
void threads_exit(struct threads *threads, const struct task_record *task, uint64_t time_ns);

static inline const struct thread *threads_at(const struct threads *threads, uint32_t id)
{
	return g_ptr_array_index(threads->all, id);
}

/* The guest that the thread's time is spent for, or NULL. */
static inline const struct machine *thread_vm(const struct thread *thread)
{
	const struct process *process = thread->process;

	if (thread->served && thread->served->guest)
		return thread->served->guest;
	return process->guest || !process->served ? process->guest : process->served->guest;
}
