#include "host/output/pprof/pprof_limits.h"

#include <inttypes.h>

enum {
	ROOM_FOR_COMMENTS = 1024
};

static struct counts row_counts(const struct intern *rows, uint32_t id)
{
	return *(const struct counts *)intern_value(rows, id);
}

static void add_row(struct intern *rows, uint64_t set_and_node, uint64_t event, struct counts counts)
{
	counts_add((struct counts *)intern_value(rows, intern_add(rows, (uint64_t[]){ set_and_node, event })),
		   counts);
}

static int compare_weights(const void *left, const void *right, void *weights)
{
	uint64_t a = ((uint64_t *)weights)[*(const uint32_t *)left],
		 b = ((uint64_t *)weights)[*(const uint32_t *)right];

	return (a < b) - (a > b);
}

static uint32_t set_of_vm_alone(struct intern *sets, uint32_t set)
{
	uint64_t texts[PPROF_LABELS] = { 0 };

	for (size_t i = 0; i < PPROF_LABELS; i++)
		texts[i] = g_str_equal(pprof_labels[i].name, "vm") ? intern_row(sets, set)[i] : 0;
	return intern_add(sets, texts);
}

/* Half of the sets are left for the VMs alone. */
static void limit_label_sets(struct pprof_profile *profile)
{
	uint32_t count = profile->label_sets.count;
	g_autofree uint64_t *weights = g_new0(uint64_t, count);
	g_autofree uint32_t *replacements = g_new(uint32_t, count);
	g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	SCOPED(intern_deinit) struct intern old = profile->rows;
	uint64_t samples = 0;

	for (uint32_t id = 0; id < old.count; id++)
		weights[*intern_row(&old, id) >> 32] += row_counts(&old, id).samples;
	for (uint32_t set = 0; set < count; set++)
		g_array_append_val(order, set);
	g_array_sort_with_data(order, compare_weights, weights);
	for (uint32_t rank = 0; rank < count; rank++) {
		uint32_t set = g_array_index(order, uint32_t, rank);
		replacements[set] =
			rank < MOST_LABEL_SETS / 2 ? set : set_of_vm_alone(&profile->label_sets, set);
		samples += replacements[set] == set ? 0 : weights[set];
	}
	intern_init(&profile->rows, 2, 2);
	for (uint32_t id = 0; id < old.count; id++) {
		const uint64_t *row = intern_row(&old, id);
		add_row(&profile->rows, intern_pair(replacements[row[0] >> 32], (uint32_t)row[0]), row[1],
			row_counts(&old, id));
	}
	g_ptr_array_add(
		profile->comments,
		g_strdup_printf("%" PRIu64 " samples of rare programs have no label but their VM", samples));
}

/* Of each node, with all that it calls. */
static uint64_t *weigh_nodes(const struct pprof_profile *profile)
{
	uint64_t *weights = g_new0(uint64_t, profile->stacks.nodes.count);

	for (uint32_t id = 0; id < profile->rows.count; id++)
		weights[(uint32_t)*intern_row(&profile->rows, id)] += row_counts(&profile->rows, id).samples;
	for (uint32_t node = profile->stacks.nodes.count; node--;) {
		if (named_stacks_caller(&profile->stacks, node) != NO_NODE)
			weights[named_stacks_caller(&profile->stacks, node)] += weights[node];
	}
	return weights;
}

/* Makes the rows of @whole, less the branches of under @least samples. Returns how many samples lay in those.
 */
static uint64_t prune(struct pprof_profile *profile, const struct intern *whole, const uint64_t *weights,
		      uint64_t least)
{
	uint64_t pruned = 0;

	intern_deinit(&profile->rows);
	intern_init(&profile->rows, 2, 2);
	for (uint32_t id = 0; id < whole->count; id++) {
		const uint64_t *row = intern_row(whole, id);
		uint32_t node = (uint32_t)row[0];
		while (weights[node] < least && named_stacks_caller(&profile->stacks, node) != NO_NODE)
			node = named_stacks_caller(&profile->stacks, node);
		if (node != (uint32_t)row[0]) {
			node = named_stacks_add_label(&profile->stacks, node, RARE_CALLS);
			pruned += row_counts(whole, id).samples;
		}
		add_row(&profile->rows, intern_pair(row[0] >> 32, node), row[1], row_counts(whole, id));
	}
	return pruned;
}

static bool fits(const struct pprof_profile *profile)
{
	return profile->rows.count <= MOST_PPROF_ROWS &&
	       pprof_write(profile, NULL) + ROOM_FOR_COMMENTS <= LARGEST_PPROF;
}

void pprof_profile_fit(struct pprof_profile *profile)
{
	uint64_t least = 1, pruned = 0, all = 0;

	if (profile->label_sets.count > MOST_LABEL_SETS)
		limit_label_sets(profile);
	if (fits(profile))
		return;
	g_autofree uint64_t *weights = weigh_nodes(profile);
	SCOPED(intern_deinit) struct intern whole = profile->rows;
	for (uint32_t id = 0; id < whole.count; id++)
		all += row_counts(&whole, id).samples;
	intern_init(&profile->rows, 2, 2);
	do {
		least += least / 2 + 1;
		pruned = prune(profile, &whole, weights, least);
	} while (least <= all && !fits(profile));
	g_ptr_array_add(profile->comments,
			g_strdup_printf("%" PRIu64 " of %" PRIu64 " samples end in " RARE_CALLS
					", which stands for calls with under %" PRIu64 " samples each",
					pruned, all, least));
}
