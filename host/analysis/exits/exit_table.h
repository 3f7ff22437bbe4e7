/* Exits grouped by the values of some keys. Halts add nothing to a row's rank. */
#pragma once

#include "host/analysis/exits/exit_profile.h"
#include "host/analysis/table.h"

enum exit_ranking {
	RANK_BY_TOTAL,
	RANK_BY_COUNT,
	RANK_BY_MEAN,
	RANK_BY_MAX,
};

enum exit_choice {
	ALL_EXITS,
	NO_HALTS,
	ONLY_HALTS,
};

struct exit_row {
	struct exit_figures figures;
	struct exit_figures overhead; /* Of the exits other than halts. */
	uint64_t p50_ns, p99_ns;
	const char *const *values; /* One for each key. */
};

struct exit_table {
	struct intern groups;
	GArray *rows;
	struct exit_figures total;
};

struct exit_request {
	const struct key_list *keys;
	enum exit_choice choice;
	enum exit_ranking ranking;
};

void exit_table_init(struct exit_table *table, const struct pipeline *pipeline,
		     const struct exit_profile *profile, const struct exit_request *request);
void exit_table_deinit(struct exit_table *table);

static inline const struct exit_row *exit_table_row(const struct exit_table *table, size_t index)
{
	return &g_array_index(table->rows, struct exit_row, index);
}

/* Of the table's time or, where no exit has one, of its count. */
double exit_table_percent(const struct exit_table *table, struct exit_figures figures);

static inline uint64_t exit_figures_mean(struct exit_figures figures)
{
	return figures.timed ? (figures.total_ns + figures.timed / 2) / figures.timed : 0;
}
