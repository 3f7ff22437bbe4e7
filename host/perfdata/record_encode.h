/* Encodes the records that the recorder synthesizes or rewrites. */
#pragma once

#include "host/perfdata/record.h"

/* Appends a record of a map, thread, loss, symbol, namespace or cgroup, as the kernel would write it. */
void record_encode(const struct record *record, GByteArray *out);

#define MADE_SAMPLE_FIELDS                                                                                 \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN)

/* Appends a sample of an event that has exactly those fields, and perhaps the period. */
void record_encode_sample(const struct record *sample, const uint64_t *chain, size_t count, GByteArray *out);

/* Appends @sample, which was parsed from the record at @bytes, with its present misc field and another call
 * chain. A copy of the user's stack is left out. */
void record_encode_with_chain(const struct record *sample, const uint8_t *bytes, const uint64_t *chain,
			      size_t count, GByteArray *out);
