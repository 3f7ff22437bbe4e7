/* The pass in file order, which collects a recording's events, notes, counts and the runs to merge. */
#pragma once

#include "host/perfdata/notes/note.h"
#include "host/perfdata/reading/header.h"
#include "host/perfdata/reading/order.h"
#include "host/perfdata/reading/reader.h"
#include "host/perfdata/reading/sampled_group.h"
#include "host/perfdata/reading/unpack.h"

struct first_pass {
	struct file_header header;
	const struct record_visitor *visitor; /* Or NULL. */

	struct recording recording;
	struct order *order;
	struct unpacker *unpacker; /* Has the compressed records, if there were any. */
	GPtrArray *notes; /* struct note */
	bool has_end_note;
	uint64_t lost_records, lost_samples;
	uint64_t throttles; /* How often the kernel paused an event that interrupted too often. */
	uint64_t cut_map_lists; /* Processes whose maps perf stopped reading at its time limit. */
	uint64_t unknown_records; /* Of types that are newer than this program. */
	uint32_t unknown_type; /* The type of the last unknown record. */

	struct sampled_groups groups;
	struct note *partial_note;
	int32_t last_possible_vm;
};

void first_pass_init(struct first_pass *pass);
void first_pass_deinit(struct first_pass *pass);

/* Goes up to the last whole record of @stream. */
struct error *first_pass_scan(struct first_pass *pass, struct stream *stream);
