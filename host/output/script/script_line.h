/* One sample or record in the layout of perf script. */
#pragma once

#include "host/analysis/pipeline.h"
#include "host/output/script/script_fields.h"

#include <stdio.h>

struct script_options {
	struct script_fields fields;
	bool nanoseconds;
	uint64_t records; /* A bit for each type of record that is shown besides the samples. */
};

struct located_branch {
	struct branch branch;
	uint32_t from_location, to_location;
};

struct script_extras {
	uint64_t address, data_source, weight, physical_address, data_page_size, code_page_size, cgroup;
	uint32_t address_location;
	uint16_t misc, branch_count;
};

struct script_sample {
	uint64_t time_ns, period;
	struct attributed at;
	struct cursor raw;
	bool value_is_withheld; /* In @raw. */
	const char *ucall; /* Of an exit, or NULL. */
	struct script_extras extras;
	const struct located_branch *branches;
};

struct script_printer;

/* The pipeline must have named its locations. Borrows its arguments. */
struct script_printer *script_printer_create(const struct pipeline *pipeline,
					     const struct script_options *options);
void script_printer_destroy(struct script_printer *printer);
DEFINE_RELEASE(script_printer)

/* Prefetches what up to BATCH_SAMPLES samples need, so that their cache misses overlap. */
void script_prefetch(const struct script_printer *printer, const struct script_sample *samples, size_t count);
void script_append_sample(struct script_printer *printer, const struct script_sample *sample, GString *out);

/* For a record that is no sample. Call it while the pipeline is at that record. */
void script_append_record(const struct pipeline *pipeline, const struct script_options *options,
			  const struct record *record, GString *out);
