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
	bool of_thread; /* It has a value at NO_SITE too. */
	key_function *value;
	key_function *other_value; /* A second spelling that filters accept, or NULL. */
};

/* Each ends with a key whose name is NULL. */
extern const struct key all_keys[], exit_keys[];

const struct key *key_find(const char *name); /* Or NULL. */

enum {
	MAX_KEYS = 24
};

struct key_list {
	const struct key *at[MAX_KEYS];
	size_t count;
};

bool key_list_has(const struct key_list *keys, const struct key *key);
/* Orders two rows by their values, which are one for each key. */
int key_values_compare(const struct key_list *keys, const char *const *left, const char *const *right);
