/* Writes and reads the series of messages that protocol.h describes. */
#pragma once

#include "guest/worker/protocol.h"
#include "host/base/bytes.h"
#include "host/base/cursor.h"

#include <linux/perf_event.h>

struct message {
	uint32_t kind;
	uint64_t time_ns;
	struct cursor payload;
};

/* The payload is @head and then @tail. */
static inline void message_put(GByteArray *out, uint32_t kind, uint64_t time_ns, const void *head,
			       size_t head_size, const void *tail, size_t tail_size)
{
	struct message_header header = { kind, (uint32_t)(head_size + tail_size), time_ns };

	bytes_put(out, &header, sizeof(header));
	bytes_put(out, head, head_size);
	bytes_put(out, tail, tail_size);
	bytes_put(out, &(uint64_t){ 0 }, -header.size % 8);
}

/* Returns false at the end, and at a message that is cut short. */
static inline bool message_next(struct cursor *cur, struct message *ret)
{
	if (!cursor_left(cur))
		return false;
	ret->kind = cursor_u32(cur);
	uint32_t size = cursor_u32(cur);
	ret->time_ns = cursor_u64(cur);
	ret->payload = cursor_slice(cur, size, 1);
	cursor_take(cur, -size % 8);
	return !cur->overrun;
}

/* The marker of the code that a guest's sample is in. */
static inline uint64_t cpumode_marker(uint16_t cpumode)
{
	return cpumode == PERF_RECORD_MISC_GUEST_USER ? PERF_CONTEXT_GUEST_USER : PERF_CONTEXT_GUEST_KERNEL;
}

/* @payload is a RESULT_COMPARISON's. */
static inline void sp_comparison_add(struct sp_comparison *sum, struct cursor payload)
{
	struct sp_verdicts *sides[] = { &sum->kernel, &sum->user };

	for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
		sides[i]->equal += cursor_u64(&payload);
		sides[i]->cut += cursor_u64(&payload);
		sides[i]->wrong += cursor_u64(&payload);
	}
}
