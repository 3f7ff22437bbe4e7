/* What record, stat record and the live views share: their flags, and the run of the recorder that those set
 * up. */
#pragma once

#include "guest/capture/capture.h"
#include "host/cli/flags/guest_flags.h"
#include "host/cli/flags/symbol_flags.h"
#include "host/record/recorder.h"

/* Gives a period's file its name. The caller frees the path. */
struct publisher {
	struct error *(*run)(void *context, const struct recorder_result *result, char **ret_path);
	void *context;
};

struct record_flags {
	struct recorder_options options;
	struct guest_flags guests;
	struct symbol_flags symbols;
	struct publisher publisher; /* For a period. */
	uint64_t ring_pages;
	bool stacks_by_default, no_stacks;
	bool asks_for_stacks; /* By a flag. */
	enum sampler_mode sampler_mode;
	bool host, guest, no_host, no_guest, quiet, store_no_names;
};

/* Their settings are a struct record_flags. */
extern const struct flag record_process_flags[], record_target_flags[], record_sampling_flags[],
	record_detail_flags[], record_output_flags[];

void record_flags_init(struct record_flags *flags, char **argv);
void record_flags_deinit(struct record_flags *flags);

/* After parsing. An error is wrong usage. */
struct error *record_flags_settle(struct record_flags *flags);

/* Records, and returns the exit status. */
int record_run(struct record_flags *flags);
