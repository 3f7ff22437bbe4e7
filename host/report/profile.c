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

struct error *profile_add(void *context, const struct attributed *sample, const struct record *record)
{
	struct profile *profile = context;
	uint64_t key[KEY_WORDS] = {
		intern_pair(sample->thread, sample->site),
		intern_pair(sample->stack, sample->event),
		profile->by_cpu ? sample->cpu : NO_CPU,
	};
	uint64_t *value = intern_value(&profile->table, intern_add(&profile->table, key));

	value[0]++;
	value[1] += record->sample.period;
	return NULL;
}

void profile_select(struct profile *profile, const struct pipeline *pipeline, const struct filter *filter)
{
	for (uint32_t id = 0; id < profile->table.count; id++) {
		const uint64_t *row = intern_row(&profile->table, id);
		struct bucket bucket = {
			.sample = { row[0] >> 32, (uint32_t)row[0], row[1] >> 32, (uint32_t)row[1],
				    (uint32_t)row[2] },
			.counts = { row[KEY_WORDS], row[KEY_WORDS + 1] },
		};
		if (filter_accepts(filter, pipeline, &bucket.sample)) {
			g_array_append_val(profile->buckets, bucket);
			counts_add(&profile->total, bucket.counts);
		}
	}
}
