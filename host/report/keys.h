/* The properties that samples are grouped and filtered by. */
#pragma once

#include "host/report/pipeline.h"

/* Equal values have equal pointers, and live as long as the pipeline. */
typedef const char *key_function(const struct pipeline *pipeline, const struct attributed *sample);

#define NO_VALUE "-"

struct key {
	const char *name, *heading, *help;
	const char *perf_name; /* perf's spelling, where it is another. */
	bool numeric; /* A number, or NO_VALUE. */
	key_function *value;
	key_function *other_value; /* A second spelling that filters accept, or NULL. */
};

/* Ends with a key whose name is NULL. */
extern const struct key all_keys[];

const struct key *key_find(const char *name); /* Or NULL. */
