/* A profile grouped by the values of some keys, the heaviest row first. */
#pragma once

#include "host/report/parts.h"
#include "host/report/profile.h"

struct row {
	struct counts counts;
	struct counts total; /* With what it calls, if that was asked for. */
	const char *const *values; /* One for each key. */
};

struct table {
	struct intern groups;
	GArray *rows;
	struct counts total, rest;
	size_t rest_rows;
	bool by_period; /* Periods of different events cannot be added, so a mix is weighed by samples. */
};

struct table_request {
	const struct key_list *keys;
	const char *event; /* Or ALL_EVENTS. */
	bool children; /* Callers get rows too. */
	double percent_limit; /* Rows under it go to the rest. */
};

void table_init(struct table *table, struct parts parts, const struct table_request *request);
void table_deinit(struct table *table);

static inline const struct row *table_row(const struct table *table, size_t index)
{
	return &g_array_index(table->rows, struct row, index);
}

double table_percent(const struct table *table, struct counts counts);
