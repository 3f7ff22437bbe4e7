#include "host/analysis/profile.h"

enum {
	MAX_KEY_WORDS = 4, /* The last is for details, if there are any. */
	VALUE_WORDS = 2, /* A struct counts. */
	LATEST_BIN = VALUE_WORDS, /* With bins, a further word: a pair of the bin plus one, and its place in
				     @binned. */
};

void profile_init(struct profile *profile, bool by_cpu, bool by_details)
{
	*profile = (struct profile){ .by_cpu = by_cpu,
				     .buckets = g_array_new(FALSE, FALSE, sizeof(struct bucket)),
				     .binned = g_array_new(FALSE, FALSE, sizeof(struct binned_counts)) };
	intern_init(&profile->table, MAX_KEY_WORDS - !by_details, VALUE_WORDS);
}

void profile_deinit(struct profile *profile)
{
	intern_deinit(&profile->table);
	g_array_unref(profile->buckets);
	g_array_unref(profile->binned);
	g_free(profile->bucket_of_row);
}

void profile_count_in_bins(struct profile *profile, struct time_bins bins)
{
	uint32_t key_words = profile->table.key_words;

	profile->bins = bins;
	intern_deinit(&profile->table);
	intern_init(&profile->table, key_words, VALUE_WORDS + !!bins.width_ns);
}

/* Samples come in time order, so a row needs to know only its latest bin, and the table need not grow with
 * the bins. */
static void add_to_bins(struct profile *profile, const struct sample_batch *batch, const uint32_t *rows)
{
	uint32_t count = profile->binned->len;
	struct binned_counts *binned =
		(struct binned_counts *)g_array_set_size(profile->binned, count + batch->count)->data;

	for (size_t i = 0; i < batch->count; i++) {
		uint64_t *latest = intern_value(&profile->table, rows[i]) + LATEST_BIN;
		uint32_t bin = time_bin_of(&profile->bins, batch->times_ns[i]);
		if (*latest >> 32 != bin + 1) {
			*latest = intern_pair(bin + 1, count);
			binned[count++] = (struct binned_counts){ rows[i], bin };
		}
		counts_add(&binned[(uint32_t)*latest].counts, (struct counts){ 1, batch->periods[i] });
	}
	g_array_set_size(profile->binned, count);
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
	if (profile->bins.width_ns)
		add_to_bins(profile, batch, ret_rows);
}

struct error *profile_add(void *context, const struct sample_batch *batch)
{
	uint32_t rows[BATCH_SAMPLES];

	profile_add_rows(context, batch, rows);
	return NULL;
}

static struct attributed sample_of_row(const struct profile *profile, const uint64_t *row)
{
	return (struct attributed){ row[0] >> 32,
				    (uint32_t)row[0],
				    row[1] >> 32,
				    (uint32_t)row[1] >> 1,
				    (uint32_t)row[2],
				    row[2] >> 32,
				    row[1] & 1 ? SOME_CAUSE : 0,
				    profile->table.key_words == MAX_KEY_WORDS ? (uint32_t)row[3] : 0 };
}

struct selection {
	struct profile *profile;
	const struct pipeline *pipeline;
	struct shaper *shaper;
	const struct filter *filter;
	struct intern merged; /* Keys with their stand-ins, each with its bucket. */
};

static uint32_t add_bucket(struct selection *selection, const uint64_t *key)
{
	GArray *buckets = selection->profile->buckets;
	struct bucket bucket = { sample_of_row(selection->profile, key) };

	if ((selection->shaper && !shaper_apply(selection->shaper, &bucket.sample)) ||
	    !filter_accepts(selection->filter, selection->pipeline, &bucket.sample))
		return NO_BUCKET;
	return g_array_append_val(buckets, bucket)->len - 1;
}

/* Finding a stand-in opens its file, which a row that is filtered out must not do. */
static bool may_merge(const struct selection *selection, const uint64_t *row)
{
	const struct pipeline *pipeline = selection->pipeline;
	struct attributed sample = sample_of_row(selection->profile, row);

	return pipeline->stand_ins &&
	       location_key_is_in_own_file(locations_key(&pipeline->locations, sample.location)) &&
	       filter_accepts(selection->filter, pipeline, &sample);
}

/* For up to BATCH_SAMPLES rows. */
static void find_buckets(struct selection *selection, uint32_t first, size_t count, uint32_t *ret)
{
	const struct intern *table = &selection->profile->table;
	const struct pipeline *pipeline = selection->pipeline;
	uint64_t keys[BATCH_SAMPLES * MAX_KEY_WORDS] = { 0 };
	uint32_t ids[BATCH_SAMPLES], known = selection->merged.count;
	bool merges[BATCH_SAMPLES];
	size_t merging = 0;

	for (size_t i = 0; i < count; i++) {
		const uint64_t *row = intern_row(table, first + i);
		uint64_t *key = keys + merging * table->key_words;
		merges[i] = may_merge(selection, row);
		if (!merges[i])
			continue;
		memcpy(key, row, MAX_KEY_WORDS * sizeof(*key));
		key[0] = intern_pair(row[0] >> 32, pipeline_stand_in(pipeline, (uint32_t)row[0]));
		merging++;
	}
	intern_add_batch(&selection->merged, keys, merging, ids);
	for (size_t i = 0, next = 0; i < count; i++) {
		if (!merges[i]) {
			ret[i] = add_bucket(selection, intern_row(table, first + i));
			continue;
		}
		uint32_t id = ids[next++];
		if (id == known)
			*intern_value(&selection->merged, known++) =
				add_bucket(selection, intern_row(&selection->merged, id));
		ret[i] = (uint32_t)*intern_value(&selection->merged, id);
	}
}

void profile_select(struct profile *profile, const struct pipeline *pipeline, struct shaper *shaper,
		    const struct filter *filter)
{
	struct selection selection = { profile, pipeline, shaper, filter };
	uint32_t rows = profile->table.count;

	intern_init(&selection.merged, profile->table.key_words, 1);
	/* Room that is never touched costs nothing, and growing would copy. */
	g_array_set_size(g_array_set_size(profile->buckets, rows), 0);
	profile->bucket_of_row = g_renew(uint32_t, profile->bucket_of_row, rows);
	for (uint32_t first = 0, count; (count = MIN(rows - first, BATCH_SAMPLES)); first += count) {
		for (uint32_t row = first + count; row < MIN(first + 2 * count, rows); row++)
			locations_prefetch(&pipeline->locations, (uint32_t)*intern_row(&profile->table, row));
		find_buckets(&selection, first, count, profile->bucket_of_row + first);
		for (uint32_t row = first; row < first + count; row++) {
			const uint64_t *value = intern_value(&profile->table, row);
			struct counts counts = { value[0], value[1] };
			if (profile->bucket_of_row[row] == NO_BUCKET)
				continue;
			counts_add(
				&g_array_index(profile->buckets, struct bucket, profile->bucket_of_row[row])
					 .counts,
				counts);
			counts_add(&profile->total, counts);
		}
	}
	intern_deinit(&selection.merged);
}
