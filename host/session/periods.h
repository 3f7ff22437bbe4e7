/* record --every: a recording without end, as a file for each period. */
#pragma once

#include "host/session/recording.h"

enum period_format {
	PERIODS_AS_DATA,
	PERIODS_AS_PPROF,
};

struct period_options {
	uint64_t every_ns;
	uint64_t keep; /* The number of files, or 0 for all. */
	enum period_format format;
	/* Called in a period's process, once its file has its name. */
	void (*on_published)(void *context, const char *path, const struct recorder_result *result);
	void *context;
};

/*
 * The recorder's path is the directory, its duration that of all periods together, and its size limit that of
 * one file. Each period opens @sources anew, so recording->symbols is not used. A period that fails says why
 * as a notice.
 */
struct error *periods_run(const struct period_options *periods, const struct recording_options *recording,
			  const struct source_options *sources);
