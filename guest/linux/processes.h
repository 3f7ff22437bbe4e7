/* Follows the processes of one boot of a Linux guest, and writes the notes that describe them. */
#pragma once

#include "guest/capture/capture.h"
#include "guest/linux/process_maps.h"
#include "guest/unwind/guest_file.h"
#include "host/base/intern.h"
#include "host/record/drop_tally.h"

/* What all guests of a recording share. */
struct ledger {
	uint32_t last_task, last_space;
	GPtrArray *files; /* struct guest_file, by number less one. */
	struct drop_tally *drops;
	GByteArray *out; /* The records that are ready. */
};

/* Takes @note over. */
void ledger_write(struct ledger *ledger, struct note *note);

struct known_map {
	struct code_area area;
	struct guest_file *file;
};

/* A process's code. Maps may be added to it, but one that loses any is succeeded by another. */
struct known_space {
	uint32_t number;
	GArray *maps; /* struct known_map, ascending. */
	struct linux_reader *reader; /* A share. */
};

struct known_space *known_space_share(struct known_space *space); /* These accept NULL. */
void known_space_destroy(struct known_space *space);
const struct known_map *known_space_find(const struct known_space *space, uint64_t address);

struct processes {
	struct ledger *ledger; /* Borrowed. */
	GHashTable *by_mm, *files;
	struct intern tasks;
};

void processes_init(struct processes *processes, struct ledger *ledger);
void processes_deinit(struct processes *processes);

/* The number of the captured task.
 * *@ret_space is borrowed, and NULL if it has no maps or has already ended. */
uint32_t processes_observe(struct processes *processes, struct linux_reader *reader,
			   const struct capture *capture, struct known_space **ret_space);
