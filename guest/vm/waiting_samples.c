#include "guest/vm/waiting_samples.h"

#include "host/base/bytes.h"
#include "host/base/clock.h"
#include "host/perfdata/record_encode.h"

void waiting_samples_deinit(struct waiting_samples *samples)
{
	g_clear_pointer(&samples->entries, g_byte_array_unref);
	samples->first = 0;
}

size_t waiting_samples_size(const struct waiting_samples *samples)
{
	return samples->entries ? samples->entries->len - samples->first : 0;
}

void waiting_samples_add(struct waiting_samples *samples, const struct record *sample, const uint8_t *bytes,
			 bool is_nested)
{
	GByteArray *entries = samples->entries = samples->entries ? samples->entries : g_byte_array_new();
	struct waiting_sample entry = { sample->event,	       sample->time_ns, now_ns(),
					sample->sample.ip,     sample->pid,	sample->misc,
					.is_nested = is_nested };
	size_t start = entries->len;

	g_byte_array_set_size(entries, (guint)(start + sizeof(entry)));
	if (bytes)
		record_encode_with_chain(sample, bytes, NULL, 0, entries);
	else
		record_encode_sample(sample, NULL, 0, entries);
	entry.size = (uint16_t)(entries->len - start - sizeof(entry));
	entry.chain_offset = (uint16_t)(bytes ? sample->sample.chain_offset : entry.size - sizeof(uint64_t));
	memcpy(entries->data + start, &entry, sizeof(entry));
}

const struct waiting_sample *waiting_samples_oldest(const struct waiting_samples *samples)
{
	return waiting_samples_size(samples) ? (const void *)(samples->entries->data + samples->first) : NULL;
}

static void drop_oldest(struct waiting_samples *samples)
{
	samples->first += sizeof(struct waiting_sample) + waiting_samples_oldest(samples)->size;
	if (samples->first == samples->entries->len) {
		waiting_samples_deinit(samples);
	} else if (samples->first > waiting_samples_size(samples)) {
		g_byte_array_remove_range(samples->entries, 0, (guint)samples->first);
		samples->first = 0;
	}
}

void waiting_samples_finish(struct waiting_samples *samples, uint16_t cpumode, const struct chain *chain,
			    const struct guest_sink *sink)
{
	const struct waiting_sample *entry = waiting_samples_oldest(samples);
	const uint8_t *bytes = (const uint8_t *)(entry + 1);
	uint64_t count = MIN(chain->count, (UINT16_MAX - entry->size) / sizeof(uint64_t)),
		 words[UINT16_MAX / sizeof(uint64_t)];
	struct perf_event_header header = {
		PERF_RECORD_SAMPLE, (uint16_t)((entry->misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | cpumode),
		(uint16_t)(entry->size + count * sizeof(uint64_t))
	};
	size_t after = entry->chain_offset + sizeof(count);

	void *at = mempcpy(mempcpy(words, bytes, entry->chain_offset), &count, sizeof(count));
	memcpy(mempcpy(at, chain->words, count * sizeof(uint64_t)), bytes + after, entry->size - after);
	memcpy(words, &header, sizeof(header));
	sink->add_sample(
		sink->context,
		&(struct record){ header.type, header.misc, entry->event, entry->time_ns, entry->pid },
		(const uint8_t *)words, header.size);
	drop_oldest(samples);
}
