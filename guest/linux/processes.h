/* Follows the processes of one boot of a Linux guest, and writes the notes that describe them. */
#pragma once

#include "guest/capture/capture.h"
#include "guest/linux/files/code_files.h"
#include "guest/unwind/address_space.h"

struct processes {
	struct guest *guest; /* Borrowed, like the next. */
	struct linux_reader *reader;
	GHashTable *by_mm;
	struct code_files files;
	struct intern tasks;
	struct last_cgroup {
		uint64_t set_gva, id, time_ns;
		char *path; /* Or NULL. */
	} last_cgroup;
};

void processes_init(struct processes *processes, struct guest *guest, struct linux_reader *reader);
void processes_deinit(struct processes *processes);

/* The number of the captured task. *@ret_space is borrowed, and NULL if it has no maps or has already ended.
 */
uint32_t processes_observe(struct processes *processes, const struct capture *capture,
			   struct address_space **ret_space);
