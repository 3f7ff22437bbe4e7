#include "host/analysis/profile.h"

enum {
	MAX_KEY_WORDS = 4, /* The last is for details, if there are any. */
	VALUE_WORDS = 2,
};

void profile_init(struct profile *profile, bool by_cpu, bool by_details)
{
	*profile = (struct profile){ .by_cpu = by_cpu,
				     .buckets = g_array_new(FALSE, FALSE, sizeof(struct bucket)) };
	intern_init(&profile->table, MAX_KEY_WORDS - !by_details, VALUE_WORDS);
}

void profile_deinit(struct profile *profile)
{
	intern_deinit(&profile->table);
	g_array_unref(profile->buckets);
}

void profile_add_rows(struct profile *profile, const struct sample_batch *batch, uint32_t *ret_rows)
{
	uint64_t keys[BATCH_SAMPLES * MAX_KEY_WORDS];

	for (size_t i = 0; i < batch->count; i++) {
		const struct attributed *sample = &batch->samples[i];
		uint64_t *key = keys + i * profile->table.key_words;
		key[0] = intern_pair(sample->thread, sample->location);
		key[1] = intern_pair(sample->callers, sample->event << 1 | (sample->cause & 1));
		key[2] = intern_pair(sample->task, profile->by_cpu ? sample->cpu : NO_CPU);
		key[3] = sample->details; /* In a table of three-word keys, the next key overwrites this. */
	}
	if (batch->count)
		intern_add_batch(&profile->table, keys, batch->count, ret_rows);
	for (size_t i = 0; i < batch->count; i++) {
		uint64_t *value = intern_value(&profile->table, ret_rows[i]);
		value[0]++;
		value[1] += batch->periods[i];
	}
}

struct error *profile_add(void *context, const struct sample_batch *batch)
{
	uint32_t rows[BATCH_SAMPLES];

	profile_add_rows(context, batch, rows);
	return NULL;
}

void profile_select(struct profile *profile, const struct pipeline *pipeline, struct shaper *shaper,
		    const struct filter *filter)
{
	struct bucket *kept = (struct bucket *)g_array_set_size(profile->buckets, profile->table.count)->data;
	guint count = 0;

	for (uint32_t id = 0; id < profile->table.count; id++) {
		const uint64_t *row = intern_row(&profile->table, id);
		struct bucket bucket = {
			.sample = { row[0] >> 32, (uint32_t)row[0], row[1] >> 32, (uint32_t)row[1] >> 1,
				    (uint32_t)row[2], row[2] >> 32, row[1] & 1 ? SOME_CAUSE : 0,
				    profile->table.key_words == MAX_KEY_WORDS ? (uint32_t)row[3] : 0 },
			.counts = { intern_value(&profile->table, id)[0],
				    intern_value(&profile->table, id)[1] },
			.row = id,
		};
		if ((!shaper || shaper_apply(shaper, &bucket.sample)) &&
		    filter_accepts(filter, pipeline, &bucket.sample)) {
			kept[count++] = bucket;
			counts_add(&profile->total, bucket.counts);
		}
	}
	g_array_set_size(profile->buckets, count);
}
