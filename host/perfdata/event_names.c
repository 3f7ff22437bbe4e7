#include "host/perfdata/event_names.h"

#include "host/perfdata/guest_waits.h"

#include <glib.h>

/* The first name of an event is the one that is printed. */
static const struct {
	const char *name;
	unsigned type, config;
} generic_events[] = {
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS },
	{ "emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS },
	{ "dummy", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
};

/* A cache event's config is a byte each for the cache, the operation and the result. */
static char *cache_event_name(unsigned long long config)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const endings[][2] = {
		{ "loads", "load-misses" },
		{ "stores", "store-misses" },
		{ "prefetches", "prefetch-misses" },
	};
	unsigned long long cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16;

	if (cache >= G_N_ELEMENTS(caches) || operation >= G_N_ELEMENTS(endings) || result > 1)
		return NULL;
	return g_strconcat(caches[cache], "-", endings[operation][result], NULL);
}

char *event_name_from_attr(const struct perf_event_attr *attr)
{
	for (size_t i = 0; i < G_N_ELEMENTS(generic_events); i++) {
		if (generic_events[i].type == attr->type && generic_events[i].config == attr->config)
			return g_strdup(generic_events[i].name);
	}
	if (attr->type == PERF_TYPE_RAW)
		return g_strdup_printf("r%llx", attr->config);
	char *name = attr->type == PERF_TYPE_HW_CACHE ? cache_event_name(attr->config) : NULL;
	return name ? name : g_strdup_printf("%u:%#llx", attr->type, attr->config);
}

static bool cache_name_to_attr(const char *name, struct perf_event_attr *attr)
{
	for (unsigned i = 0; i < PERF_COUNT_HW_CACHE_MAX * PERF_COUNT_HW_CACHE_OP_MAX * 2; i++) {
		unsigned result = i % 2, operation = i / 2 % PERF_COUNT_HW_CACHE_OP_MAX;
		unsigned config = i / 2 / PERF_COUNT_HW_CACHE_OP_MAX | operation << 8 | result << 16;
		g_autofree char *candidate = cache_event_name(config);
		if (!g_strcmp0(name, candidate)) {
			attr->type = PERF_TYPE_HW_CACHE;
			attr->config = config;
			return true;
		}
	}
	return false;
}

bool event_name_to_attr(const char *name, struct perf_event_attr *attr)
{
	for (size_t i = 0; i < G_N_ELEMENTS(generic_events); i++) {
		if (g_str_equal(name, generic_events[i].name)) {
			attr->type = generic_events[i].type;
			attr->config = generic_events[i].config;
			return true;
		}
	}
	return cache_name_to_attr(name, attr);
}

bool event_is_clock(const char *name)
{
	return g_str_has_prefix(name, "cpu-clock") || g_str_has_prefix(name, "task-clock");
}

bool event_is_timed(const char *name)
{
	return event_is_clock(name) || g_str_equal(name, WAITS_EVENT);
}
