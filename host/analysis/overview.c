#include "host/analysis/overview.h"

#include "host/base/text.h"
#include "host/output/grid.h"

#include <inttypes.h>

enum {
	MOST_UNRESOLVED = 8
};

/* The element of @array that belongs to @key, which starts as zeros. */
static void *element_for(GArray *array, GHashTable *places, const void *key)
{
	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));

	if (!place) {
		place = g_array_set_size(array, array->len + 1)->len;
		g_hash_table_insert(places, (void *)key, GUINT_TO_POINTER(place));
	}
	return array->data + (size_t)(place - 1) * g_array_get_element_size(array);
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	return a->total.period != b->total.period ? (a->total.period > b->total.period ? -1 : 1)
						  : strcmp(a->name, b->name);
}

GArray *overview_shares(struct report_inputs inputs, const char *event)
{
	GArray *shares = g_array_new(FALSE, TRUE, sizeof(struct share));
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);

	FOR_EACH_INPUT(input, inputs)
	{
		FOR_EACH_BUCKET (bucket, input) {
			const struct pipeline *pipeline = input->pipeline;
			if (!bucket_is_of(input, bucket, event))
				continue;
			const struct machine *vm = pipeline_vm(pipeline, &bucket->sample);
			enum share_kind kind = vm						 ? SHARE_VM
					       : pipeline_thread(pipeline, &bucket->sample)->tid ? SHARE_HOST
												 : SHARE_IDLE;
			const char *name = vm ? vm->label : kind == SHARE_HOST ? "host" : "idle";
			struct share *share = element_for(shares, places, name);
			share->kind = kind;
			share->name = name;
			counts_add(&share->total, bucket->counts);
			counts_add(
				&share->by_mode[names_frame(pipeline->names, bucket->sample.location)->mode],
				bucket->counts);
		}
	}
	g_array_sort(shares, compare_shares);
	return shares;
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
	struct unresolved_count *unresolved_reason =
		element_for(counter->unresolved, counter->places, reason);
	unresolved_reason->reason = reason;
	unresolved_reason->samples += samples;
}

GArray *unresolved_counter_finish(struct unresolved_counter *counter)
{
	g_hash_table_unref(counter->places);
	g_array_sort(counter->unresolved, compare_unresolved);
	return counter->unresolved;
}

GArray *overview_unresolved(struct report_inputs inputs)
{
	struct unresolved_counter counter = unresolved_counter_make();

	FOR_EACH_INPUT(input, inputs)
	{
		FOR_EACH_BUCKET (bucket, input)
			unresolved_counter_add(&counter,
					       names_frame(input->pipeline->names, bucket->sample.location)
						       ->unresolved_reason,
					       bucket->counts.samples);
	}
	return unresolved_counter_finish(&counter);
}

void unresolved_write(const GArray *unresolved, uint64_t total, const char *thing, bool all_unresolved,
		      size_t columns, FILE *out)
{
	const struct unresolved_count *all = (const struct unresolved_count *)unresolved->data;
	uint64_t unnamed = 0;

	for (size_t i = 0; i < unresolved->len; i++)
		unnamed += all[i].samples;
	if (unnamed)
		fprintf(out, "\n%" PRIu64 " %s%s (%.1f%%) %s unnamed:\n", unnamed, thing,
			text_plural(unnamed), 100.0 * (double)unnamed / (double)total,
			unnamed == 1 ? "is" : "are");
	for (size_t i = 0; i < unresolved->len; i++) {
		bool rest = i == MOST_UNRESOLVED && !all_unresolved && unresolved->len > i + 1;
		g_autofree char *lead = g_strdup_printf("%7" PRIu64 "  ", rest ? unnamed : all[i].samples);
		g_autofree char *text =
			rest ? g_strdup_printf("for %zu more reasons, which -v lists.", unresolved->len - i)
			     : g_strconcat(all[i].reason, ".", NULL);
		paragraph_write(lead, text, columns, out);
		if (rest)
			break;
		unnamed -= all[i].samples;
	}
}

void report_input_write_title(const struct report_input *input, const char *lead, size_t columns, FILE *out)
{
	const struct recording *recording = input->pipeline->recording;
	uint64_t shown = input->profile->total.samples, all;
	g_autoptr(GString) title = g_string_new(NULL);

	pipeline_sampled_events(input->pipeline, &all);
	g_string_append_printf(title, "%s: %" PRIu64, input->title, shown);
	if (input->pipeline->has_branches)
		g_string_append_printf(title, " branch%s in %" PRIu64, shown == 1 ? "" : "es", all);
	else if (shown != all)
		g_string_append_printf(title, " of %" PRIu64, all);
	g_string_append_printf(title, " sample%s", text_plural(all));
	if (recording->last_sample_ns > recording->first_sample_ns)
		g_string_append_printf(title, " in %.2f s",
				       (double)(recording->last_sample_ns - recording->first_sample_ns) /
					       1e9);
	if (recording->metadata.hostname)
		g_string_append_printf(title, " on %s", recording->metadata.hostname);
	if (recording->lost)
		g_string_append_printf(title, "; %" PRIu64 " more were lost, so the shares may be off",
				       recording->lost);
	paragraph_write(lead, title->str, columns, out);
}
