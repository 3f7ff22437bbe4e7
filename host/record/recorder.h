/* Records until the target ends, the time is up, a signal comes or the file may grow no more. */
#pragma once

#include "host/record/event_plan.h"
#include "host/record/periods/rotation.h"
#include "host/record/record_filter.h"
#include "host/record/synthesis/synthesizer.h"
#include "host/record/targets/target.h"

/* Reads the finished samples at @path, and appends to @notes (struct note) what the recording should keep. */
struct post_processing {
	void (*run)(void *context, const char *path, struct table_numbers *tables, GPtrArray *notes);
	void *context;
};

struct recorder_options {
	const char *path;
	int live_fd; /* Unless it is 0, the file in memory to write to instead. */
	const struct period *period; /* If the recording is a period. */
	int draft_fd; /* Unless it is 0, the nameless file to write to instead. */
	struct target target;
	struct sampling sampling;
	uint64_t duration_ns, max_size; /* 0 for no limit. */
	size_t ring_pages;
	int compression; /* zstd's level, or 0. */
	char *const *command_line; /* Our own, to be stored. */
	struct synthesizer_sources sources;
	const char *why_no_stacks; /* If the guests' source gives none though they are wanted. */
	struct drop_tally *drops;
	struct post_processing post_processing; /* Optional. It cannot run for a pipe. */
	const struct warnings *progress;
};

struct machine_samples {
	int32_t pid;
	char *name; /* Or NULL. */
	uint64_t samples;
};

struct recorder_result {
	int status; /* The command's, also after a failure to run it; else 0. */
	bool abandoned_thread; /* One still uses the sources: leave with _exit(). */
	uint64_t start_ns, end_ns; /* Of sampling; 0 for a period that was called off. */
	uint64_t host_samples, exits, waits, lost, size;
	GArray *guests; /* struct machine_samples, the busiest first. */
	GArray *drops; /* struct drop; NULL unless sampling started. */
	char *verdict; /* For the caller to set: printable lines on why the command failed, or NULL. */
};

/* How many descriptors it opens or keeps in reserve for one event. */
size_t recorder_fewest_fds(void);

/* Blocks SIGINT, SIGTERM and SIGHUP while it records. @result is filled whatever happens. */
struct error *recorder_run(const struct recorder_options *options, struct recorder_result *result);
void recorder_result_deinit(struct recorder_result *result);
