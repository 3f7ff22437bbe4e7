/* The columns of a table in perf report's layout, as its --fields chooses them. */
#pragma once

#include "host/analysis/keys/keys.h"

/* The first are the shares of the modes, in the order of enum mode. */
enum figure {
	FIGURE_OVERHEAD = MODE_COUNT,
	FIGURE_CHILDREN,
	FIGURE_SAMPLES,
	FIGURE_PERIOD,
	FIGURE_COUNT,
};

struct perf_field {
	const struct key *key; /* NULL for a figure. */
	unsigned figure;
};

struct perf_fields {
	struct perf_field at[FIGURE_COUNT + MAX_KEYS];
	size_t count;
	bool replace_defaults; /* A list was given with no "+" before it. */
};

/* Adds the figures and keys of a list such as "overhead,sample,sym" or "+period". */
struct error *perf_fields_parse(struct perf_fields *fields, const char *list);
void perf_fields_add(struct perf_fields *fields, struct perf_field field); /* Unless it has it. */
bool perf_fields_have(const struct perf_fields *fields, struct perf_field field);
/* Adds the fields that are keys to @keys. */
void perf_fields_add_keys(const struct perf_fields *fields, struct key_list *keys);

const char *perf_field_heading(struct perf_field field);
/* The figures' names, parted by ", ". The caller frees the text. */
char *perf_figure_names(void);
