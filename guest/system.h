/* The seam between a worker and the kinds of system that a guest may run. Each kind is a row of a table. */
#pragma once

#include "guest/capture/capture.h"
#include "guest/unwind/address_space.h"
#include "guest/worker/guest.h"
#include "host/perfdata/notes/drops.h"

/* A capture, with what had to be read at once because the guest runs on. */
struct observation {
	const struct guest_system *system; /* The one that has recognised it, or NULL. */
	void *state; /* That system's. */
	uint32_t task; /* The number of its task's note, or 0. */
	struct address_space *space; /* A share, or NULL. */
	GArray *runtime_frames; /* Of struct runtime_frame, or NULL. */
	struct observation *without_sp; /* Owned: the same moment as Intel's CPUs would show it. Or NULL. */
	struct capture capture; /* Its bytes follow. */
};

/* The members after @unwind may be NULL. */
struct guest_system {
	bool is_test_program; /* It has no operating system. Its guests run the same code, so they are unwound
				 too. */
	/* The state of one VM. It borrows @guest. */
	void *(*create)(struct guest *guest);
	void (*destroy)(void *state);
	/* Returns whether the capture is of this system, and then finds its task and its maps. */
	bool (*observe)(void *state, struct observation *observation);
	/* Appends the frames of a sample at @ip, and may correct its mode. Returns why all or some are
	 * missing, or 0. */
	enum drop_cause (*unwind)(void *state, const struct observation *observation, uint64_t ip,
				  uint16_t *cpumode, struct chain *chain);

	/* Is shown each capture of an exit that it has recognised. */
	void (*add_exit)(void *state, const struct observation *observation);
	/* Each second: finds the kernel or what has changed in it, and gives its symbols. */
	void (*poll)(void *state, uint64_t time_ns);
	/* Is shown every sample that is not of a nested guest, whether or not it has a capture. */
	void (*add_sample)(void *state, uint64_t time_ns, const struct guest_sample *sample);
	/* These answer INPUT_CODE and INPUT_FILES. */
	void (*save_code)(void *state, struct cursor requests);
	void (*give_files)(void *state);
	/* These answer INPUT_WAITS and INPUT_THREADS. The first is also called at INPUT_END. */
	void (*look_at_waits)(void *state, uint64_t time_ns, bool is_last);
	void (*give_threads)(void *state, bool wants_stacks);
};

/* In the order in which they are tried. It ends with NULL. */
extern const struct guest_system *const guest_systems[];

/* NULL if @bytes are no capture. */
struct observation *observation_create(struct cursor bytes);
void observation_destroy(struct observation *observation); /* Accepts NULL. */
struct stack_memory observation_memory(const struct observation *observation);
