/* A profile grouped by the values of some keys, the heaviest row first. */
#pragma once

#include "host/analysis/profile.h"
#include "host/analysis/report_inputs.h"

struct row {
	struct counts counts;
	struct counts total; /* With what it calls, if that was asked for. */
	const char *const *values; /* One for each key. */
};

struct table_request {
	const struct key_list *keys;
	const char *event; /* Or ALL_EVENTS. */
	bool children; /* Callers get rows too. */
	double percent_limit; /* Rows under it go to the rest, as rows_to_show() allows. */
	bool limit_is_default;
};

struct table {
	struct intern groups;
	GArray *rows;
	struct counts total, rest;
	size_t rest_rows;
	bool by_period; /* Periods of different events cannot be added, so a mix is weighed by samples. */

	struct table_request request;
	struct key_list keys; /* A copy of the request's. */
	GArray *last_bucket; /* By row: the last bucket that was added to its total, plus one. */
	size_t buckets_added;
	char *first_event;
};

enum {
	LEAST_ROWS = 20
};

/* How many of the heaviest rows text shows, if it has so many. In a flat profile, such as that of a hundred
 * equal VMs, few rows or none reach the percent limit. A limit that the user gave holds unless it hides all.
 */
static inline size_t rows_to_show(size_t rows_above_limit, bool limit_is_default)
{
	return limit_is_default || !rows_above_limit ? MAX(rows_above_limit, LEAST_ROWS) : rows_above_limit;
}

void table_init(struct table *table, const struct table_request *request);
void table_add(struct table *table, const struct report_input *input);
/* After the last input: chooses and sorts the rows. */
void table_finish(struct table *table);
/* All three, for one input. */
void table_init_from(struct table *table, const struct report_input *input,
		     const struct table_request *request);
void table_deinit(struct table *table);

static inline const struct row *table_row(const struct table *table, size_t index)
{
	return &g_array_index(table->rows, struct row, index);
}

double table_percent(const struct table *table, struct counts counts);
