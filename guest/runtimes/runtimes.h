/* The frames of languages' runtimes in one VM: Python's, and the names of JITs' code. */
#pragma once

#include "guest/capture/capture.h"
#include "guest/unwind/address_space.h"
#include "guest/worker/guest.h"

/* One of an interpreter's. They come from the innermost on. */
struct runtime_frame {
	uint64_t address; /* Among RUNTIME_ADDRESSES, or CONTEXT_CUT. */
	uint64_t anchor; /* An address in the native frame that runs it. 0 if that is not known. */
};

#define BEYOND_THE_STACK UINT64_MAX /* As an anchor. */

struct runtimes;

struct runtimes *runtimes_create(struct guest *guest);
void runtimes_destroy(struct runtimes *runtimes);

/* What is known of one process. These accept NULL. */
struct process_runtimes *process_runtimes_share(struct process_runtimes *process);
void process_runtimes_destroy(struct process_runtimes *process);

/*
 * Reads what must be read at once. Returns the capture's struct runtime_frames, or NULL. Its bytes
 * follow it.
 */
GArray *runtimes_observe(struct runtimes *runtimes, struct address_space *space,
			 const struct capture *capture);

/* The same in two steps, for a thread that is off its CPU. The first returns whether it may have frames. */
bool runtimes_observe_blocked(struct runtimes *runtimes, struct address_space *space,
			      const struct capture *capture);
GArray *runtimes_read_frames(struct runtimes *runtimes, struct address_space *space, uint64_t thread_pointer);

/* For struct guest_settings. The first returns whether they have changed since the second was last called. */
bool runtimes_have_new_pythons(const struct runtimes *runtimes);
void runtimes_take_pythons(struct runtimes *runtimes, struct python_process *ret);

/* The address among RUNTIME_ADDRESSES of the JIT's function that was at @address, or 0. */
uint64_t runtimes_name_code(struct runtimes *runtimes, struct address_space *space, uint64_t address,
			    uint64_t time_ns);
