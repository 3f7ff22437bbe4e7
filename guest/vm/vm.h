/*
 * One running VM, as the recorder has it: its worker, the samples that wait for that worker, and what the BPF
 * program knows of it. It belongs to the recorder's thread. Nothing here waits for the worker, or parses what
 * the guest controls.
 */
#pragma once

#include "guest/capture/bpf_sampler.h"
#include "guest/vm/result_checker.h"
#include "guest/vm/worker_process.h"
#include "host/stacks/drop_tally.h"

/* What the VMs of a recording have in common. */
struct vm_shared {
	struct vm_options options;
	struct bpf_sampler *bpf; /* NULL unless stacks are wanted. */
	const struct event *exit_stack_event, *waits_event; /* Or NULL. */
	uint64_t end_ns; /* Of sampling, or 0 until then. */
	struct drop_tally *drops;
	struct number_blocks numbers;
	struct sp_comparison comparison;
	uint32_t last_serial;
	bool workers_yield; /* New ones have idle priority. */
};

/* Follows the label in the warning about a worker that is given up. */
#define WORKER_FAILURE_WORDS ": its worker "

struct vm;

/* Starts its worker, which looks for its kernel. Borrows @shared, and takes @files over. */
struct vm *vm_create(struct vm_shared *shared, int32_t pid, uint64_t since_ns,
		     struct hypervisor_files *files);
/* Kills the worker, and frees the VM once its thread has ended. Until then it returns false. */
bool vm_try_destroy(struct vm *vm);

/* Destroys them all, and waits briefly for that. Returns false if a thread is stuck in one of the sources. */
bool vms_destroy(struct vm **vms, size_t count);

int32_t vm_pid(const struct vm *vm);
const char *vm_label(const struct vm *vm);
/* What its worker first said that its samples will lack, or NULL. */
const char *vm_limit(const struct vm *vm);
const struct vm_identity *vm_identity(const struct vm *vm);
struct hypervisor_files *vm_hypervisor_files(const struct vm *vm);

/* These reach the worker at the next vm_collect(). What finds no room is dropped, and counted. */
void vm_add_capture(struct vm *vm, const struct capture *capture);
bool vm_add_sample(struct vm *vm, const struct record *sample, bool is_nested, const uint8_t *bytes);
void vm_add_loss(struct vm *vm, uint32_t cpu);
/* Another VM may get its pid. */
void vm_stop_capturing(struct vm *vm);
void vm_add_input(struct vm *vm, enum input_kind kind, const void *payload, size_t size);

/* Sends the inputs, and passes the results on. Returns when its oldest waiting sample was taken, or
 * UINT64_MAX. */
uint64_t vm_collect(struct vm *vm, const struct guest_sink *sink);
/* Call it a few times a second. It gives up on a worker that hangs. */
void vm_check_worker(struct vm *vm, const struct guest_sink *sink);
/* Ends the worker with one warning, which says that it @did something. The waiting samples are cut. */
void vm_give_up(struct vm *vm, const char *did, const struct guest_sink *sink);

struct vm_state {
	bool is_idle; /* Its worker has nothing to do but for the disks, or has been given up. */
	bool has_looked; /* It has been idle, so its kernel has been looked for. */
	bool has_ended; /* It has had INPUT_END. */
	bool holds_disks;
	uint64_t waiting_stacks, bytes_read;
};

struct vm_state vm_state(const struct vm *vm);
void vm_lend_disks(struct vm *vm);

/* Collects until the worker is idle, or has been given up. This one does wait. */
void vm_await(struct vm *vm, const struct guest_sink *sink);

/* Ends its worker's idle priority. */
void vm_hurry(struct vm *vm);
