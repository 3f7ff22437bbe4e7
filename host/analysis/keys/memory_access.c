#include "host/analysis/keys/memory_access.h"

#include <glib.h>
#include <linux/perf_event.h>

/* The names of the bits that are set, from the lowest on, and then "hit" or "miss".
 * NULL if there are none. */
static char *join_bits(uint64_t bits, const char *const *names, size_t count, const char *outcome)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < count; i++) {
		if (bits >> i & 1 && names[i])
			g_string_append_printf(text, "%s%s", text->len ? " or " : "", names[i]);
	}
	if (outcome)
		g_string_append_printf(text, "%s%s", text->len ? " " : "", outcome);
	return g_string_free(text, !text->len);
}

static const char *outcome_of(uint64_t bits, uint64_t hit, uint64_t miss)
{
	return bits & hit ? "hit" : bits & miss ? "miss" : NULL;
}

char *access_operation(uint64_t source)
{
	static const char *const names[] = { NULL, "load", "store", "prefetch", "execute" };

	return join_bits(source >> PERF_MEM_OP_SHIFT, names, G_N_ELEMENTS(names), NULL);
}

/* Newer CPUs give the level as a number, beside or instead of the older bits. */
char *access_level(uint64_t source)
{
	static const char *const by_bit[] = { NULL,
					      NULL,
					      NULL,
					      "L1",
					      "LFB",
					      "L2",
					      "L3",
					      "local RAM",
					      "remote RAM (1 hop)",
					      "remote RAM (2 hops)",
					      "remote cache (1 hop)",
					      "remote cache (2 hops)",
					      "I/O",
					      "uncached" };
	static const char *const by_number[16] = { NULL,  "L1",	 "L2",	      "L3",  "L4",  [8] = "uncached",
						   "CXL", "I/O", "any cache", "LFB", "RAM", "PMEM" };
	uint64_t bits = source >> PERF_MEM_LVL_SHIFT;
	const char *outcome = outcome_of(bits, PERF_MEM_LVL_HIT, PERF_MEM_LVL_MISS),
		   *level = by_number[source >> PERF_MEM_LVLNUM_SHIFT & 0xf];

	if (!level)
		return join_bits(bits, by_bit, G_N_ELEMENTS(by_bit), outcome);
	return g_strconcat(source >> PERF_MEM_REMOTE_SHIFT & 1 ? "remote " : "", level, outcome ? " " : NULL,
			   outcome, NULL);
}

char *access_snoop(uint64_t source)
{
	static const char *const names[] = { NULL, "none", "hit", "miss", "hit modified", "forward", "peer" };
	const unsigned older_bits = 5;

	return join_bits((source >> PERF_MEM_SNOOP_SHIFT & ((1U << older_bits) - 1)) |
				 source >> PERF_MEM_SNOOPX_SHIFT << older_bits,
			 names, G_N_ELEMENTS(names), NULL);
}

char *access_tlb(uint64_t source)
{
	static const char *const names[] = { NULL, NULL, NULL, "L1", "L2", "walker", "fault" };
	uint64_t bits = source >> PERF_MEM_TLB_SHIFT;

	return join_bits(bits, names, G_N_ELEMENTS(names),
			 outcome_of(bits, PERF_MEM_TLB_HIT, PERF_MEM_TLB_MISS));
}

char *access_lock(uint64_t source)
{
	uint64_t bits = source >> PERF_MEM_LOCK_SHIFT;

	return !source || bits & PERF_MEM_LOCK_NA ? NULL
						  : g_strdup(bits & PERF_MEM_LOCK_LOCKED ? "yes" : "no");
}

char *access_page_size(uint64_t size)
{
	const char *unit = "BKMG";

	for (; size && size % 1024 == 0 && unit[1]; unit++)
		size /= 1024;
	return size ? g_strdup_printf("%" G_GUINT64_FORMAT "%c", size, *unit) : NULL;
}
