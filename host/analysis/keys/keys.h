/* The properties that samples are grouped and filtered by. */
#pragma once

#include "host/analysis/pipeline.h"

/* Equal values have equal pointers, and live as long as the pipeline. */
typedef const char *key_function(const struct pipeline *pipeline, const struct attributed *sample);

#define NO_VALUE "-"

struct key {
	const char *name, *heading, *help;
	const char *perf_name; /* perf's spelling, where it is another. */
	bool numeric; /* A number, or NO_VALUE. */
	bool of_thread; /* It has a value at NO_LOCATION too. */
	bool of_stack; /* It depends on the callers too. */
	bool of_line; /* It tells the addresses of one function apart. */
	unsigned details; /* DETAIL() of each that it reads. */
	uint64_t field; /* The PERF_SAMPLE_ field that it is made from, if not every recording has that. */
	key_function *value;
	key_function *other_value; /* A second spelling that filters accept, or NULL. */
};

/* Each ends with a key whose name is NULL. */
extern const struct key all_keys[], exit_keys[], detail_keys[];

const struct key *key_find(const char *name); /* Or NULL. */

enum {
	MAX_KEYS = 48
};

struct key_list {
	const struct key *at[MAX_KEYS];
	size_t count;
};

bool key_list_has(const struct key_list *keys, const struct key *key);
void key_list_add(struct key_list *keys, const struct key *key); /* Unless it has it. */
bool key_list_needs_stacks(const struct key_list *keys);
bool key_list_needs_lines(const struct key_list *keys);
unsigned key_list_details(const struct key_list *keys);
/* Orders two rows by their values, which are one for each key. */
int key_values_compare(const struct key_list *keys, const char *const *left, const char *const *right);
