/* What guests with no operating system have in common: their stacks, and the events that verdicts are made
 * of. */
#pragma once

#include "guest/system.h"
#include "guest/testprog/ucalls.h"
#include "guest/unwind/program_unwinder.h"

struct bare_guest {
	struct guest *guest;
	struct code_place (*find_code)(void *context, uint64_t address);
	void *context;
	uint32_t event_flags; /* That all of its events have. */
	uint32_t space; /* Changes when its code has moved. */
	bool is_recognised; /* A capture has had its code. */

	struct program_unwinder *unwinder;
	GHashTable *glimpses; /* The last of each thread. */
	const struct binary *asked; /* The program that @ucalls were looked for in. */
	struct ucall_layout ucalls;
};

/* The caller has set the first four members. The binaries that it finds must outlive the guest. */
void bare_guest_init(struct bare_guest *bare);
void bare_guest_deinit(struct bare_guest *bare);

/* Whether the guest has the file's bytes at its program counter, or has failed on its way from there. */
bool bare_guest_recognise(struct bare_guest *bare, const struct observation *observation);

/* The methods of a struct guest_system whose state begins with a struct bare_guest. */
enum drop_cause bare_guest_unwind(void *state, const struct observation *observation, uint64_t ip,
				  uint16_t *cpumode, struct chain *chain);
void bare_guest_add_exit(void *state, const struct observation *observation);
