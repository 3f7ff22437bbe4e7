/* The flags that record, stat record and the live views share. */
#pragma once

#include "host/cli/default_input.h"
#include "host/cli/flags/guest_flags.h"
#include "host/cli/flags/symbol_flags.h"
#include "host/session/recording.h"

struct record_flags {
	struct recording_options recording;
	struct source_options symbols;
	struct sides sides;
	uint64_t ring_pages;
	bool stacks_by_default, no_stacks, quiet;
};

/* Their settings are a struct record_flags. */
extern const struct flag record_process_flags[], record_target_flags[], record_sampling_flags[],
	record_detail_flags[], record_output_flags[];

void record_flags_init(struct record_flags *flags, char **argv);
void record_flags_deinit(struct record_flags *flags);

/* After parsing: completes flags->recording, but for its symbols. An error is wrong usage. */
struct error *record_flags_settle(struct record_flags *flags);
