/*
 * A VM's worker as the recorder has it: the process, the thread that serves it, and a bounded queue each way.
 * These functions are for the recorder's thread, and none of them waits for the worker.
 */
#pragma once

#include "guest/vm/lender.h"

struct worker_process;

struct worker_status {
	bool is_idle; /* It waits for inputs, and all its results have been taken. */
	bool awaits_source; /* It waits for a file or for libvirt, each of which has a time limit of its own.
			     */
	bool awaits_disks; /* The source is a disk. */
	bool holds_disks;
	uint64_t waiting_stacks; /* For the disks. */
	uint64_t requests, cpu_ns, bytes_read; /* So far. */
	size_t queued_size; /* Of the inputs that it has not asked for yet. */
	const char *ending; /* Once the process and the thread have ended: how. */
};

/*
 * Borrows all. With @yields the process has idle priority until it is hurried. Its thread never has, since
 * that takes locks of the hypervisor's.
 */
struct worker_process *worker_process_create(const struct vm_options *options, const struct vm_facts *vm,
					     bool yields);
/* Only once the status has an ending. */
void worker_process_destroy(struct worker_process *worker);

/* Queues the messages in *@inputs, and leaves an empty array there. */
void worker_process_send(struct worker_process *worker, GByteArray **inputs);
void worker_process_hurry(struct worker_process *worker);
/* Sends INPUT_DISKS. The worker holds the disks until no stack waits for them. */
void worker_process_lend_disks(struct worker_process *worker);
/* Whole messages, or NULL. The caller frees them. */
GByteArray *worker_process_receive(struct worker_process *worker);

/* Reading @cpu_ns takes a system call. */
struct worker_status worker_process_status(struct worker_process *worker, bool with_cpu_ns);
void worker_process_kill(struct worker_process *worker);
