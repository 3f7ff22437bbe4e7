#include "host/symbols/kernel/kernel_prologues.h"

enum {
	PROLOGUE_SIZE = 8,
	MOST_ADDRESSES = 2048,
	MOST_STEPS = 16,
	/* Slides that KASLR never makes show how many hits are chance. They keep each address's alignment. */
	CHANCE_STEP = 8 * 4096,
	CHANCE_SHIFTS = 32,
	FEWEST_HITS = 6,
	DEVIATIONS = 4,
	CHANCE_TO_REFUTE = 25,
};

/* Counts the functions with one of @addresses in their prologue. A __pfx_ symbol is only padding. */
static size_t count_hits(const struct kernel_symbols *kernel, const GArray *addresses, uint64_t slide)
{
	g_autoptr(GHashTable) hit = g_hash_table_new(NULL, NULL);
	size_t count = MIN(addresses->len, MOST_ADDRESSES);

	for (size_t i = 0; i < count; i++) {
		uint64_t start, local = g_array_index(addresses, uint64_t, i) - slide - kernel->text.start +
					kernel->text.origin;
		const char *name = symtab_find(kernel->text.symbols, local, &start);
		if (name && local - start < PROLOGUE_SIZE && !g_str_has_prefix(name, "__pfx_"))
			g_hash_table_add(hit, (void *)name);
	}
	return g_hash_table_size(hit);
}

/* Hits by chance have a Poisson distribution, whose variance is its mean. */
static bool stands_out(size_t hits, double chance)
{
	double excess = (double)hits - chance;

	return hits >= FEWEST_HITS && excess >= chance && excess * excess >= DEVIATIONS * DEVIATIONS * chance;
}

static double hits_by_chance(const struct kernel_symbols *kernel, const GArray *addresses, uint64_t slide)
{
	size_t sum = 0;

	for (uint64_t step = 1; step <= CHANCE_SHIFTS / 2; step++)
		sum += count_hits(kernel, addresses, slide + step * CHANCE_STEP) +
		       count_hits(kernel, addresses, slide - step * CHANCE_STEP);
	return (double)sum / CHANCE_SHIFTS;
}

bool kernel_prologues_fit(const struct kernel_symbols *kernel, const GArray *addresses, uint64_t slide)
{
	size_t hits = count_hits(kernel, addresses, slide);

	return hits >= FEWEST_HITS && stands_out(hits, hits_by_chance(kernel, addresses, slide));
}

enum prologue_verdict kernel_prologues_judge(const struct kernel_symbols *kernel, const GArray *addresses,
					     uint64_t slide, int64_t kaslr_step, int64_t *ret_shift)
{
	if (addresses->len < FEWEST_HITS)
		return PROLOGUES_UNKNOWN;
	size_t hits = count_hits(kernel, addresses, slide);
	double chance = hits_by_chance(kernel, addresses, slide);
	if (stands_out(hits, chance))
		return PROLOGUES_FIT;
	for (int64_t step = -MOST_STEPS; step <= MOST_STEPS; step++) {
		uint64_t other = slide + (uint64_t)(step * kaslr_step);
		size_t there = count_hits(kernel, addresses, other);
		*ret_shift = step * kaslr_step;
		if (there >= 2 * hits && stands_out(there, chance) &&
		    stands_out(there, hits_by_chance(kernel, addresses, other)))
			return PROLOGUES_SHIFTED;
	}
	return chance >= CHANCE_TO_REFUTE && (double)hits < 1.5 * chance ? PROLOGUES_MISSED
									 : PROLOGUES_UNKNOWN;
}
