/* One recording: the recorder, wired to the guests and to the sources of names. */
#pragma once

#include "guest/capture/capture.h"
#include "host/record/recorder.h"
#include "host/session/guest_options.h"
#include "host/session/opened_sources.h"

struct recording_options {
	/* What to record, and where to. recording_run() supplies the sources, the hooks and the tally. */
	struct recorder_options recorder;
	struct guest_options guests;
	enum sampler_mode sampler_mode;
	bool asks_for_stacks; /* The user did, so their absence is worth a warning. */
	bool store_no_names;
	bool counts_disks; /* Also in a live view. */
	const struct opened_sources *symbols;
	struct message_sinks sinks;
};

/*
 * @result is filled whatever happens. If its abandoned_thread is set, a thread still uses all that @options
 * points to: free none of it, and leave with _exit().
 */
struct error *recording_run(const struct recording_options *options, struct recorder_result *result);
