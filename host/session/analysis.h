/* The run from recordings to named samples: a pipeline for each recording, over one set of sources. */
#pragma once

#include "host/analysis/filter.h"
#include "host/session/opened_sources.h"
#include "host/session/time_range.h"

enum {
	MOST_KEPT_INPUTS = 2 /* Of more, one is in memory at a time. */
};

struct analysis_options {
	GPtrArray *paths; /* At least one. "-" is standard input. */
	struct source_options sources;
	struct time_range time;
	uint64_t since_ns, until_ns; /* Times of day, in place of @time; or 0. */
	bool paths_may_vanish; /* They were listed in a directory, whose recorder removes the oldest. */
	struct filter *filter;
	GRegex *parent; /* For the key of that name, or NULL. */
	bool quiet; /* No warnings about unnamed samples. */
	struct message_sinks sinks;
	/* Optional. Called before each recording is read. */
	struct progress (*start_progress)(void *context, const char *path);
	void *progress_context;
};

/* A recording, and the pipeline over it. */
struct analysis_input {
	const char *path;
	struct time_range time;
	struct reader *reader; /* NULL while it is closed, like the next. */
	struct pipeline *pipeline;
};

struct analysis {
	const struct analysis_options *options;
	struct filter *filter; /* That of the options. */
	struct analysis_input *inputs;
	size_t count;
	const char *path; /* Of the first input, like the next while that is open. */
	struct pipeline *pipeline;

	struct {
		bool has_several_hosts, has_several_events, has_guest_tasks;
		uint64_t longest_ns;
	} all; /* What opening them has shown. */

	struct opened_sources symbols;
	struct pipeline_options sharing;
	GStringChunk *strings; /* Shared by the pipelines, like the next. */
	GHashTable *symtabs;
};

/*
 * Opens the sources and the recordings, and makes their pipelines. It borrows @options. @analysis must not
 * move, and is to be deinitialised whatever happens. Of many recordings, all files but the first
 * are closed again.
 */
struct error *analysis_init(struct analysis *analysis, const struct analysis_options *options,
			    const struct pipeline_options *pipeline_options);
/* Accepts one that is all zero. */
void analysis_deinit(struct analysis *analysis);

/* Does nothing if it is open. A file that has vanished, and may, stays closed with a warning. */
struct error *analysis_open_input(struct analysis *analysis, struct analysis_input *input);
void analysis_close_input(struct analysis *analysis, struct analysis_input *input);

/* Pushes @input's samples in the time range to @sink, and leaves its pipeline ready to name them. */
struct error *analysis_run_input(const struct analysis *analysis, const struct analysis_input *input,
				 struct pipeline_options options, sample_sink *sink, void *context);
/* The same, for the first input. */
struct error *analysis_run(const struct analysis *analysis, struct pipeline_options options,
			   sample_sink *sink, void *context);

/* The recording's name, printable. The caller frees it. */
char *analysis_input_title(const struct analysis_input *input);

/* For outputs that have no place to say why samples are unnamed, or that some were lost. */
void analysis_warn_of_gaps(const struct analysis *analysis, uint64_t lost, const GPtrArray *caveats,
			   const GArray *unresolved);
/* The same, of the first input. */
void analysis_warn_of_unresolved(const struct analysis *analysis, const GArray *unresolved);
