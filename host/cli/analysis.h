/* What the commands that read a recording share: their flags, and the run from a file to names and to an
 * output. */
#pragma once

#include "host/analysis/filter.h"
#include "host/base/output_file.h"
#include "host/cli/default_input.h"
#include "host/cli/flags/symbol_flags.h"
#include "host/cli/flags/time_range.h"

#include <stdio.h>

/* A recording, and the pipeline over it. */
struct input {
	const char *path;
	struct reader *reader;
	struct pipeline *pipeline;
};

struct analysis {
	GArray *inputs;
	bool takes_many, quiet;
	const char *output;
	struct output_file output_file;
	bool no_pager, has_pager;
	GStringChunk *strings; /* Shared by the pipelines, like the next. */
	GHashTable *symtabs;
	struct source_options symbols;
	struct opened_sources opened;
	struct filter filter;
	struct time_range time;
	struct sides sides;
	GRegex *parent; /* Or NULL. */

	/* Of the input in use, which at first is the first. */
	const char *input;
	struct pipeline *pipeline;
};

/* Their settings are a struct analysis. */
extern const struct flag analysis_file_flags[], analysis_filter_flags[], sample_filter_flags[];

flag_parser flag_add_filter; /* struct filter; the flag's detail names the key. */

void analysis_init(struct analysis *analysis);
void analysis_deinit(struct analysis *analysis);

struct error *analysis_add_input(struct analysis *analysis, const char *path);
void analysis_use(struct analysis *analysis, size_t index);
/* Takes the default recording, if none was given. */
struct error *analysis_choose_input(struct analysis *analysis);
/* Opens the recordings and makes their pipelines. Unless it has been called, analysis_run() does so. */
struct error *analysis_open(struct analysis *analysis, const struct pipeline_options *options);

/* Pushes the samples in the time range to @sink, and leaves the pipeline ready to name them. */
struct error *analysis_run(struct analysis *analysis, struct pipeline_options options, sample_sink *sink,
			   void *context);

/* The recording's name, printable. The caller frees it. */
char *analysis_title(const struct analysis *analysis);

/* Stdout, a pager, or the file of -o. It is opened last, so that a failure leaves an earlier one alone. */
struct error *analysis_open_output(struct analysis *analysis, FILE **ret);
struct error *analysis_close_output(struct analysis *analysis, FILE *out);
/* All that --header-only does: it opens the recordings, and writes their headers to the output. */
struct error *analysis_write_headers(struct analysis *analysis);
/* Whether the results go to a terminal, if by way of a pager. */
bool analysis_writes_to_terminal(const struct analysis *analysis);
size_t analysis_columns(const struct analysis *analysis, FILE *out);

/* For outputs that have no place to say why samples are unnamed, or that some were lost. */
void analysis_warn_of_unresolved(const struct analysis *analysis, const GArray *unresolved);
