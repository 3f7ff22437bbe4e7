/* Samples that wait for their call chains, the oldest first. They never leave the recorder. */
#pragma once

#include "host/perfdata/chain.h"
#include "host/stacks/guest_source.h"

/* A zeroed struct is empty. */
struct waiting_samples {
	GByteArray *entries;
	size_t first; /* The offset of the oldest. */
};

/* An encoded record, with an empty chain, follows it. */
struct waiting_sample {
	const struct event *event;
	uint64_t time_ns, taken_ns, ip;
	int32_t pid;
	uint16_t misc, size, chain_offset;
	bool is_nested;
};

void waiting_samples_deinit(struct waiting_samples *samples);
size_t waiting_samples_size(const struct waiting_samples *samples);

/* @sample was parsed from @bytes. If that is NULL, it is of an event with MADE_SAMPLE_FIELDS. */
void waiting_samples_add(struct waiting_samples *samples, const struct record *sample, const uint8_t *bytes,
			 bool is_nested);
/* NULL if there is none. */
const struct waiting_sample *waiting_samples_oldest(const struct waiting_samples *samples);
/* Gives the oldest to @sink, with @chain and in @cpumode. */
void waiting_samples_finish(struct waiting_samples *samples, uint16_t cpumode, const struct chain *chain,
			    const struct guest_sink *sink);
