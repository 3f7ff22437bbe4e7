/* Follows one process's perf map or jitdump file in the guest's page cache, as it grows or is written anew.
 */
#pragma once

#include "guest/runtimes/jit_table.h"
#include "guest/unwind/address_space.h"
#include "guest/worker/link.h"

struct jit_file {
	const struct guest_file *file; /* Borrowed, or NULL. */
	bool is_dump;
	struct jit_table *table; /* NULL until the first look. */
	uint64_t looked_ns;
	struct file_status status; /* As of then. */
	uint64_t consumed;
	uint8_t tail[256]; /* The bytes before that. */
};

/* Leaves it as if it were new, with its file. */
void jit_file_forget(struct jit_file *jit);
/* Takes up what has been written by now. @link gives the time. If the file has gone, it leaves none. */
void jit_file_update(struct jit_file *jit, const struct link *link);

/* Whether the process still has the code that a jitdump file gives for @entry. */
bool jit_file_has_code(const struct jit_file *jit, const struct address_space *space,
		       const struct jit_entry *entry);
