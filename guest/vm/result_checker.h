/*
 * Lets a worker speak only of its own VM. Each of its notes is decoded and made anew, with that VM's pid, a
 * time within its life, and numbers that no other VM has. Symbol tables pass unopened.
 */
#pragma once

#include "host/base/error.h"
#include "host/perfdata/chain.h"
#include "host/stacks/guest_source.h"

/* The numbers that a recording has given out, in blocks. A zeroed struct has given none. */
struct number_blocks {
	uint32_t count;
};

struct result_checker;

/* The VM exists from @since_ns on. Borrows @blocks, which all VMs of a recording share. */
struct result_checker *result_checker_create(int32_t pid, uint64_t since_ns, struct number_blocks *blocks);
void result_checker_destroy(struct result_checker *checker);
DEFINE_RELEASE(result_checker)

/* @payload is a RESULT_NOTE's. An error means that the worker is not to be believed any further. */
struct error *result_checker_pass_note(struct result_checker *checker, uint64_t time_ns, uint64_t latest_ns,
				       struct cursor payload, const struct guest_sink *sink);
/* The words of a sample's chain. */
struct error *result_checker_pass_chain(struct result_checker *checker, struct cursor words,
					struct chain *ret);

/* Says that the VM's kernel is not known from now on, and why. */
void result_checker_end_kernel(struct result_checker *checker, const char *problem,
			       const struct guest_sink *sink);

/* The VM has a capture of that time, which may be before its first sample. */
void result_checker_allow_time(struct result_checker *checker, uint64_t time_ns);
