#include "host/stacks/drop_tally.h"

struct drop_tally {
	GArray *totals, *last_read;
};

struct drop_tally *drop_tally_create(void)
{
	struct drop_tally *tally = g_new(struct drop_tally, 1);

	*tally = (struct drop_tally){ .totals = drop_list_create(), .last_read = drop_list_create() };
	return tally;
}

void drop_tally_destroy(struct drop_tally *tally)
{
	g_array_unref(tally->totals);
	g_array_unref(tally->last_read);
	g_free(tally);
}

static void add_to_list(GArray *drops, const struct drop *drop)
{
	struct drop *total = drop_list_get(drops, drop->pid, drop->cause);

	total->count += drop->count;
	total->span_ns += drop->span_ns;
	if (!total->detail)
		total->detail = g_strdup(drop->detail);
}

void drop_tally_add(struct drop_tally *tally, struct drop drop)
{
	add_to_list(tally->totals, &drop);
}

void drop_tally_move(struct drop_tally *tally, int32_t pid, enum drop_cause from, enum drop_cause to)
{
	struct drop *source = drop_list_get(tally->totals, pid, from);
	struct drop moved = { pid, to, source->count, source->span_ns };

	source->count = source->span_ns = 0;
	add_to_list(tally->totals, &moved);
}

GArray *drop_tally_read(struct drop_tally *tally, bool all)
{
	GArray *drops = drop_list_create();

	for (size_t i = 0; i < tally->totals->len; i++) {
		const struct drop *total = &g_array_index(tally->totals, struct drop, i);
		struct drop *last = drop_list_get(tally->last_read, total->pid, total->cause);
		if (all || last->count != total->count)
			add_to_list(drops, total);
		last->count = total->count;
	}
	return drops;
}

const GArray *drop_tally_totals(const struct drop_tally *tally)
{
	return tally->totals;
}
