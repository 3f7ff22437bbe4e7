/* A VM as its worker has it: what every kind of guest system may ask for, and how it gives results. */
#pragma once

#include "guest/worker/link.h"
#include "host/base/warnings.h"
#include "host/perfdata/notes/note.h"
#include "host/symbols/kernel/kernel_symbols.h"

enum {
	OWN_VM = 0 /* The pid in a worker's notes. The recorder puts the true one in. */
};

struct guest {
	struct link *link; /* Borrowed. */
	struct worker_options options;
	struct warnings warnings, limits; /* See RESULT_LIMIT. */
	struct user_stacks *user_stacks;
	struct runtimes *runtimes;
	uint32_t last_task, last_space; /* The numbers that notes have had so far. */
	struct table_numbers *tables;
	GByteArray *results; /* Those that are not sent yet. */
};

struct error *guest_init(struct guest *guest, struct link *link);
void guest_deinit(struct guest *guest);

void guest_put_result(struct guest *guest, enum result_kind kind, const void *head, size_t head_size,
		      const void *tail, size_t tail_size);
/* Takes @note over. */
void guest_put_note(struct guest *guest, struct note *note);
/* A NULL @kernel says that no known one runs from @time_ns on. */
void guest_put_kernel(struct guest *guest, uint64_t time_ns, const struct kernel_symbols *kernel);
void guest_send_results(struct guest *guest);
