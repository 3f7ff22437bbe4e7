/* The keys that only samples have: their waits, parents, cgroups, data and branches. */
#include "host/analysis/keys/keys.h"
#include "host/analysis/keys/memory_access.h"
#include "host/perfdata/guest_waits.h"

#include <inttypes.h>

static uint64_t detail(const struct pipeline *pipeline, const struct attributed *sample, enum detail which)
{
	return details_get(&pipeline->details, sample->details, which);
}

static const char *text_or_none(const struct pipeline *pipeline, const char *text)
{
	return names_format(pipeline->names, "%s", text ? text : NO_VALUE);
}

static const char *take_text(const struct pipeline *pipeline, char *text)
{
	g_autofree char *taken = text;

	return text_or_none(pipeline, taken);
}

static const char *decimal(const struct pipeline *pipeline, uint64_t value)
{
	return value ? names_format(pipeline->names, "%" PRIu64, value) : text_or_none(pipeline, NULL);
}

static const char *hexadecimal(const struct pipeline *pipeline, uint64_t value)
{
	return value ? names_format(pipeline->names, "0x%" PRIx64, value) : text_or_none(pipeline, NULL);
}

static const char *parent_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	for (uint32_t location = sample->location, stack = sample->callers; pipeline->parent;) {
		const char *symbol = names_frame(pipeline->names, location)->symbol;
		if (symbol && g_regex_match(pipeline->parent, symbol, 0, NULL))
			return symbol;
		if (stack == NO_STACK)
			break;
		location = stacks_location(&pipeline->stacks, stack);
		stack = stacks_caller(&pipeline->stacks, stack);
	}
	return text_or_none(pipeline, NULL);
}

static const char *cgroup_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	uint64_t id = detail(pipeline, sample, DETAIL_CGROUP);
	const char *path = g_hash_table_lookup(pipeline->machines->cgroups, GSIZE_TO_POINTER(id));

	return path ? path : decimal(pipeline, id);
}

/* The value that the key @name has at the location in a detail. */
static const char *at_location(const struct pipeline *pipeline, const struct attributed *sample,
			       enum detail which, const char *name)
{
	struct attributed there = *sample;

	there.location = (uint32_t)detail(pipeline, sample, which);
	return there.location == NO_LOCATION ? text_or_none(pipeline, NULL)
					     : key_find(name)->value(pipeline, &there);
}

#define DEFINE_VALUE(function, expression)                                                            \
	static const char *function(const struct pipeline *pipeline, const struct attributed *sample) \
	{                                                                                             \
		return expression;                                                                    \
	}

DEFINE_VALUE(data_symbol_value, at_location(pipeline, sample, DETAIL_DATA_LOCATION, "symbol"))
DEFINE_VALUE(data_dso_value, at_location(pipeline, sample, DETAIL_DATA_LOCATION, "dso"))
DEFINE_VALUE(physical_value, hexadecimal(pipeline, detail(pipeline, sample, DETAIL_PHYSICAL_ADDRESS)))
DEFINE_VALUE(page_size_value,
	     take_text(pipeline, access_page_size(detail(pipeline, sample, DETAIL_PAGE_SIZE))))
DEFINE_VALUE(access_value,
	     take_text(pipeline, access_operation(detail(pipeline, sample, DETAIL_DATA_SOURCE))))
DEFINE_VALUE(level_value, take_text(pipeline, access_level(detail(pipeline, sample, DETAIL_DATA_SOURCE))))
DEFINE_VALUE(snoop_value, take_text(pipeline, access_snoop(detail(pipeline, sample, DETAIL_DATA_SOURCE))))
DEFINE_VALUE(tlb_value, take_text(pipeline, access_tlb(detail(pipeline, sample, DETAIL_DATA_SOURCE))))
DEFINE_VALUE(locked_value, take_text(pipeline, access_lock(detail(pipeline, sample, DETAIL_DATA_SOURCE))))
DEFINE_VALUE(weight_value, decimal(pipeline, detail(pipeline, sample, DETAIL_WEIGHT)))
DEFINE_VALUE(dso_from_value, names_frame(pipeline->names, sample->location)->dso)
DEFINE_VALUE(symbol_from_value, names_symbol(pipeline->names, sample->location))
DEFINE_VALUE(srcline_from_value, names_source_line(pipeline->names, sample->location))
DEFINE_VALUE(dso_to_value, at_location(pipeline, sample, DETAIL_TARGET_LOCATION, "dso"))
DEFINE_VALUE(symbol_to_value, at_location(pipeline, sample, DETAIL_TARGET_LOCATION, "symbol"))
DEFINE_VALUE(srcline_to_value, at_location(pipeline, sample, DETAIL_TARGET_LOCATION, "srcline"))
DEFINE_VALUE(cycles_value, decimal(pipeline, detail(pipeline, sample, DETAIL_CYCLES)))

static const char *data_address_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	uint32_t location = (uint32_t)detail(pipeline, sample, DETAIL_DATA_LOCATION);

	return hexadecimal(
		pipeline, location == NO_LOCATION ? 0 : locations_at(&pipeline->locations, location).address);
}

static const char *mispredict_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	static const char *const words[] = { [PREDICTION_RIGHT] = "no", [PREDICTION_WRONG] = "yes" };

	return text_or_none(pipeline, words[detail(pipeline, sample, DETAIL_PREDICTION)]);
}

#define OF_DATA .details = DETAIL(DETAIL_DATA_LOCATION), .field = PERF_SAMPLE_ADDR
#define OF_SOURCE .details = DETAIL(DETAIL_DATA_SOURCE), .field = PERF_SAMPLE_DATA_SRC
#define OF_BRANCH(detail) .details = DETAIL(detail), .field = PERF_SAMPLE_BRANCH_STACK

static const char *wait_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return wait_kind_name((enum wait_kind)detail(pipeline, sample, DETAIL_WAIT));
}

const struct key detail_keys[] = {
	{ "wait", "Wait", "disk, lock, network, timer, vcpu and so on (record --off-cpu)",
	  .details = DETAIL(DETAIL_WAIT), .value = wait_value },
	{ "parent", "Parent", "the innermost function that --parent matches", .of_stack = true,
	  .value = parent_value },
	{ "cgroup", "Cgroup", "the host thread's cgroup (record --all-cgroups)",
	  .details = DETAIL(DETAIL_CGROUP), .field = PERF_SAMPLE_CGROUP, .value = cgroup_value },
	{ "data-symbol", "Variable", "the variable that was accessed (record -d)", "symbol_daddr", OF_DATA,
	  .value = data_symbol_value },
	{ "data-dso", "Data file", "the file or memory that it is in", "dso_daddr", OF_DATA,
	  .value = data_dso_value },
	{ "data-address", "Address", "its address", OF_DATA, .value = data_address_value },
	{ "phys-address", "Physical", "its physical address (record --phys-data)", "phys_daddr",
	  .details = DETAIL(DETAIL_PHYSICAL_ADDRESS), .field = PERF_SAMPLE_PHYS_ADDR,
	  .value = physical_value },
	{ "page-size", "Page", "the size of its page (record --data-page-size)", "data_page_size",
	  .details = DETAIL(DETAIL_PAGE_SIZE), .field = PERF_SAMPLE_DATA_PAGE_SIZE,
	  .value = page_size_value },
	{ "mem-op", "Access", "load, store, prefetch or execute", OF_SOURCE, .value = access_value },
	{ "mem", "Memory", "where the data was found, such as L1 hit", OF_SOURCE, .value = level_value },
	{ "snoop", "Snoop", "what other CPUs' caches answered", OF_SOURCE, .value = snoop_value },
	{ "tlb", "TLB", "where its translation was found", OF_SOURCE, .value = tlb_value },
	{ "locked", "Locked", "whether the access was atomic", OF_SOURCE, .value = locked_value },
	{ "weight", "Weight", "the cost of the access, mostly in cycles (record -W)", "local_weight",
	  .numeric = true, .details = DETAIL(DETAIL_WEIGHT),
	  .field = PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, .value = weight_value },
	{ "dso-from", "From file", "the file of a branch (record -b)", "dso_from",
	  OF_BRANCH(DETAIL_TARGET_LOCATION), .value = dso_from_value },
	{ "symbol-from", "From", "its function", "symbol_from", OF_BRANCH(DETAIL_TARGET_LOCATION),
	  .value = symbol_from_value },
	{ "srcline-from", "From line", "its line", "srcline_from", OF_BRANCH(DETAIL_TARGET_LOCATION),
	  .of_line = true, .value = srcline_from_value },
	{ "dso-to", "To file", "the file of its target", "dso_to", OF_BRANCH(DETAIL_TARGET_LOCATION),
	  .value = dso_to_value },
	{ "symbol-to", "To", "the function of its target", "symbol_to", OF_BRANCH(DETAIL_TARGET_LOCATION),
	  .value = symbol_to_value },
	{ "srcline-to", "To line", "the line of its target", "srcline_to", OF_BRANCH(DETAIL_TARGET_LOCATION),
	  .value = srcline_to_value },
	{ "mispredict", "Mispredicted", "whether it was mispredicted: yes or no",
	  OF_BRANCH(DETAIL_PREDICTION), .value = mispredict_value },
	{ "cycles", "Cycles", "the cycles since the branch before it", .numeric = true,
	  OF_BRANCH(DETAIL_CYCLES), .value = cycles_value },
	{ 0 },
};
