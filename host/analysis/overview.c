#include "host/analysis/overview.h"

/* The element of @array that belongs to @key, which starts as zeros. */
static void *element_for(GArray *array, GHashTable *indexes, const void *key)
{
	guint index = GPOINTER_TO_UINT(g_hash_table_lookup(indexes, key));

	if (!index) {
		index = g_array_set_size(array, array->len + 1)->len;
		g_hash_table_insert(indexes, (void *)key, GUINT_TO_POINTER(index));
	}
	return array->data + (size_t)(index - 1) * g_array_get_element_size(array);
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	return a->total.period != b->total.period ? (a->total.period > b->total.period ? -1 : 1)
						  : strcmp(a->name, b->name);
}

void shares_init(struct shares *shares)
{
	*shares = (struct shares){ g_array_new(FALSE, TRUE, sizeof(struct share)),
				   g_hash_table_new(NULL, NULL) };
}

void shares_deinit(struct shares *shares)
{
	g_array_unref(shares->all);
	g_hash_table_unref(shares->indexes);
}

void shares_add(struct shares *shares, const struct report_input *input, const char *event)
{
	const struct pipeline *pipeline = input->pipeline;
	struct share *share = NULL;

	FOR_EACH_BUCKET (bucket, input) {
		if (!bucket_is_of(input, bucket, event))
			continue;
		const struct machine *vm = pipeline_vm(pipeline, &bucket->sample);
		enum share_kind kind = vm						 ? SHARE_VM
				       : pipeline_thread(pipeline, &bucket->sample)->tid ? SHARE_HOST
											 : SHARE_IDLE;
		const char *name = vm ? vm->label : kind == SHARE_HOST ? "host" : "idle";
		if (!share || share->name != name)
			share = element_for(shares->all, shares->indexes, name);
		share->kind = kind;
		share->name = name;
		counts_add(&share->total, bucket->counts);
		counts_add(&share->by_mode[names_frame(pipeline->names, bucket->sample.location)->mode],
			   bucket->counts);
	}
}

GArray *shares_sort(struct shares *shares)
{
	g_array_sort(shares->all, compare_shares);
	return g_array_ref(shares->all);
}

static int compare_unresolved(const void *left, const void *right)
{
	const struct unresolved_count *a = left, *b = right;
	return a->samples != b->samples ? (a->samples > b->samples ? -1 : 1) : strcmp(a->reason, b->reason);
}

struct unresolved_counter unresolved_counter_make(void)
{
	return (struct unresolved_counter){ g_array_new(FALSE, TRUE, sizeof(struct unresolved_count)),
					    g_hash_table_new(NULL, NULL) };
}

void unresolved_counter_add(struct unresolved_counter *counter, const char *reason, uint64_t samples)
{
	if (!reason)
		return;
	struct unresolved_count *count = element_for(counter->unresolved, counter->indexes, reason);
	count->reason = reason;
	count->samples += samples;
}

GArray *unresolved_counter_finish(struct unresolved_counter *counter)
{
	g_hash_table_unref(counter->indexes);
	g_array_sort(counter->unresolved, compare_unresolved);
	return counter->unresolved;
}
