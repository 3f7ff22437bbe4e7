#include "host/analysis/diagnosis/ranking.h"

#include <string.h>

static const struct ranking none;

void ranking_deinit(struct ranking *ranking)
{
	g_clear_pointer(&ranking->parts, g_hash_table_unref);
}

static void part_destroy(void *part)
{
	ranking_deinit(part);
	g_free(part);
}

void ranking_add(struct ranking *ranking, const char *const *names, double ns, uint64_t count)
{
	ranking->ns += ns;
	ranking->count += count;
	if (!*names)
		return;
	if (!ranking->parts)
		ranking->parts = g_hash_table_new_full(NULL, NULL, NULL, part_destroy);
	struct ranking *part = g_hash_table_lookup(ranking->parts, *names);
	if (!part)
		g_hash_table_insert(ranking->parts, (void *)*names,
				    part = g_memdup2(&(struct ranking){ *names }, sizeof(*part)));
	ranking_add(part, names + 1, ns, count);
}

const struct ranking *ranking_first(const struct ranking *ranking)
{
	const struct ranking *first = &none;
	GHashTableIter parts;
	void *value;

	if (!ranking->parts)
		return first;
	g_hash_table_iter_init(&parts, ranking->parts);
	while (g_hash_table_iter_next(&parts, NULL, &value)) {
		const struct ranking *part = value;
		if (part->ns > first->ns ||
		    (first->name && part->ns == first->ns && strcmp(part->name, first->name) < 0))
			first = part;
	}
	return first;
}

const struct ranking *ranking_part(const struct ranking *ranking, const char *name)
{
	const struct ranking *part = ranking->parts ? g_hash_table_lookup(ranking->parts, name) : NULL;

	return part ? part : &none;
}
