/*
 * Answers a worker's requests for what takes privilege to get: pages of its own VM's RAM, that guest's files
 * and its agent's words. It parses none of them. It belongs to the thread that serves the worker.
 */
#pragma once

#include "guest/memory/hypervisor_memory.h"
#include "guest/vm/elf_candidates.h"
#include "guest/vm/hypervisor_files.h"
#include "guest/worker/link.h"
#include "host/names/sources.h"
#include "host/system/hypervisors.h"

/* What all VMs are analysed with. All is borrowed, and never changes. */
struct vm_options {
	const struct symbol_sources *sources;
	const char *libvirt_uri; /* Or NULL. */
	bool wants_stacks, wants_variables, no_memory, may_ask_agent, is_live;
	bool wants_threads, wants_waits, wants_devices, wants_disk_counters;
	uint64_t idle_ns; /* How long the first workers may run at idle priority, before sampling starts. */
	const struct warnings *warnings;
	struct slot_access kvm;
	char *const *command; /* That is recorded, or NULL. */
};

/* What is known of one VM from the host alone. Only @files changes. */
struct vm_facts {
	int32_t pid;
	uint64_t since_ns; /* From when it is recorded. */
	struct vm_identity identity;
	struct hypervisor_files *files;
	struct elf_candidates elfs;
};

struct lender;

/* Borrows all. */
struct lender *lender_create(const struct vm_options *options, const struct vm_facts *vm,
			     bool keeps_findings);
void lender_destroy(struct lender *lender);
DEFINE_RELEASE(lender)

/* For any request but ASK_INPUTS and TELL_RESULTS. The caller closes the answer's descriptor. */
void lender_answer(struct lender *lender, const struct request *request, struct answer *answer);

/* Between two batches of inputs: hangs up on the agent and, unless they are still @lent, closes the disks. */
void lender_rest(struct lender *lender, bool disks_are_lent);

uint64_t lender_bytes_read(const struct lender *lender);
