#include "host/report/profile.h"

enum {
	KEY_WORDS = 3,
	VALUE_WORDS = 2,
};

void profile_init(struct profile *profile, bool by_cpu)
{
	*profile = (struct profile){ .by_cpu = by_cpu,
				     .buckets = g_array_new(FALSE, FALSE, sizeof(struct bucket)) };
	intern_init(&profile->table, KEY_WORDS, VALUE_WORDS);
}

void profile_deinit(struct profile *profile)
{
	intern_deinit(&profile->table);
	g_array_unref(profile->buckets);
}

struct error *profile_add(void *context, const struct sample_batch *batch)
{
	struct profile *profile = context;
	uint64_t keys[BATCH_SAMPLES * KEY_WORDS];
	uint32_t ids[BATCH_SAMPLES];

	for (size_t i = 0; i < batch->count; i++) {
		const struct attributed *sample = &batch->samples[i];
		keys[i * KEY_WORDS] = intern_pair(sample->thread, sample->site);
		keys[i * KEY_WORDS + 1] =
			intern_pair(sample->callers, sample->event << 1 | (sample->cause & 1));
		keys[i * KEY_WORDS + 2] = intern_pair(sample->task, profile->by_cpu ? sample->cpu : NO_CPU);
	}
	if (batch->count)
		intern_add_batch(&profile->table, keys, batch->count, ids);
	for (size_t i = 0; i < batch->count; i++) {
		uint64_t *value = intern_value(&profile->table, ids[i]);
		value[0]++;
		value[1] += batch->periods[i];
	}
	return NULL;
}

void profile_select(struct profile *profile, const struct pipeline *pipeline, const struct filter *filter)
{
	for (uint32_t id = 0; id < profile->table.count; id++) {
		const uint64_t *row = intern_row(&profile->table, id);
		struct bucket bucket = {
			.sample = { row[0] >> 32, (uint32_t)row[0], row[1] >> 32, (uint32_t)row[1] >> 1,
				    (uint32_t)row[2], row[2] >> 32, row[1] & 1 ? SOME_CAUSE : 0 },
			.counts = { row[KEY_WORDS], row[KEY_WORDS + 1] },
		};
		if (filter_accepts(filter, pipeline, &bucket.sample)) {
			g_array_append_val(profile->buckets, bucket);
			counts_add(&profile->total, bucket.counts);
		}
	}
}
