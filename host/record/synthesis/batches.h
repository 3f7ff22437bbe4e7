/* Records that describe machines, on their way from any thread to a file that may lack room for them. */
#pragma once

#include "host/perfdata/notes/note.h"
#include "host/symbols/kernel/kernel_symbols.h"

struct batches;
struct table_numbers;

/* Returns false, and writes none of @records, if it has no room for them all. */
struct batch_sink {
	bool (*write)(void *context, const GByteArray *records);
	void *context;
	bool is_opening; /* No round has ended, so perf will read no sample before what is written now. */
};

struct batches *batches_create(bool with_variables);
void batches_destroy(struct batches *batches);

/* These are thread-safe. The first two take their argument over. */
void batches_add(struct batches *batches, GByteArray *records);
void batches_add_note(struct batches *batches, struct note *note);
/*
 * Records that put maps into perf's picture of a kernel: see kernel_maps.h. The host's wait while the sink is
 * opening. After that a guest's @modules are left out, and its @text too if it starts inside the host's.
 * @kernel is NULL for the host's other code. The records are taken over.
 */
void batches_add_host_maps(struct batches *batches, const struct kernel_symbols *kernel, GByteArray *records);
void batches_add_guest_maps(struct batches *batches, const struct kernel_symbols *kernel, GByteArray *text,
			    GByteArray *modules);
/* A NULL @kernel says that no known one runs. */
void batches_add_kernel(struct batches *batches, int32_t pid, uint64_t time_ns,
			const struct kernel_symbols *kernel);
/* The same for a kernel whose @notes have been made with batches_tables(): its new tables, and then its own.
 */
void batches_add_kernel_notes(struct batches *batches, const GPtrArray *notes);
struct table_numbers *batches_tables(struct batches *batches);

/*
 * Once a kernel has not fitted, later ones are left out too, since they may refer to its tables. One that is
 * left out still ends the kernel before it, whose names would be wrong from then on.
 */
void batches_drain(struct batches *batches, const struct batch_sink *sink);

/*
 * Numbers for the symbol tables that follow the last drain; the caller destroys them. They share no table
 * with the batches, which may have come too late for the file, or have been too large.
 */
struct table_numbers *batches_later_tables(struct batches *batches);
