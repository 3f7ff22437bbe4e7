#include "host/report/overview.h"

#include "host/base/text.h"
#include "host/report/grid.h"

#include <inttypes.h>

enum {
	MOST_GAPS = 8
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

GArray *overview_shares(struct parts parts, const char *event)
{
	GArray *shares = g_array_new(FALSE, TRUE, sizeof(struct share));
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);

	FOR_EACH_PART (part, parts) {
		FOR_EACH_BUCKET (bucket, part) {
			const struct pipeline *pipeline = part->pipeline;
			if (!bucket_is_of(part, bucket, event))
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
			counts_add(&share->by_mode[names_frame(pipeline->names, bucket->sample.site)->mode],
				   bucket->counts);
		}
	}
	g_array_sort(shares, compare_shares);
	return shares;
}

static int compare_gaps(const void *left, const void *right)
{
	const struct gap *a = left, *b = right;
	return a->samples != b->samples ? (a->samples > b->samples ? -1 : 1) : strcmp(a->reason, b->reason);
}

struct gap_counter gap_counter_make(void)
{
	return (struct gap_counter){ g_array_new(FALSE, TRUE, sizeof(struct gap)),
				     g_hash_table_new(NULL, NULL) };
}

void gap_counter_add(struct gap_counter *counter, const char *reason, uint64_t samples)
{
	if (!reason)
		return;
	struct gap *gap = element_for(counter->gaps, counter->places, reason);
	gap->reason = reason;
	gap->samples += samples;
}

GArray *gap_counter_finish(struct gap_counter *counter)
{
	g_hash_table_unref(counter->places);
	g_array_sort(counter->gaps, compare_gaps);
	return counter->gaps;
}

GArray *overview_gaps(struct parts parts)
{
	struct gap_counter counter = gap_counter_make();

	FOR_EACH_PART (part, parts) {
		FOR_EACH_BUCKET (bucket, part)
			gap_counter_add(&counter,
					names_frame(part->pipeline->names, bucket->sample.site)->gap,
					bucket->counts.samples);
	}
	return gap_counter_finish(&counter);
}

void gaps_write(const GArray *gaps, uint64_t total, const char *thing, bool all_gaps, size_t columns,
		FILE *out)
{
	const struct gap *all = (const struct gap *)gaps->data;
	uint64_t unnamed = 0;

	for (size_t i = 0; i < gaps->len; i++)
		unnamed += all[i].samples;
	if (unnamed)
		fprintf(out, "\n%" PRIu64 " %s%s (%.1f%%) %s unnamed:\n", unnamed, thing,
			text_plural(unnamed), 100.0 * (double)unnamed / (double)total,
			unnamed == 1 ? "is" : "are");
	for (size_t i = 0; i < gaps->len; i++) {
		bool rest = i == MOST_GAPS && !all_gaps && gaps->len > i + 1;
		g_autofree char *lead = g_strdup_printf("%7" PRIu64 "  ", rest ? unnamed : all[i].samples);
		g_autofree char *text =
			rest ? g_strdup_printf("for %zu more reasons, which -v lists.", gaps->len - i)
			     : g_strconcat(all[i].reason, ".", NULL);
		paragraph_write(lead, text, columns, out);
		if (rest)
			break;
		unnamed -= all[i].samples;
	}
}

void part_write_title(const struct part *part, const char *lead, size_t columns, FILE *out)
{
	const struct recording *recording = part->pipeline->recording;
	uint64_t shown = part->profile->total.samples, all;
	g_autoptr(GString) title = g_string_new(NULL);

	pipeline_sampled_events(part->pipeline, &all);
	g_string_append_printf(title, "%s: %" PRIu64, part->title, shown);
	if (part->pipeline->has_branches)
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
