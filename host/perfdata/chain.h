/* A sample's call chain while it is built, and kvmprof's own markers in it. docs/format.md has the layout. */
#pragma once

#include "host/base/cursor.h"

#include <linux/perf_event.h>

/* These numbers are stored in recordings. */
#define CONTEXT_TASK ((uint64_t)-3840) /* Ends a chain. The number of the guest's task follows. */
#define CONTEXT_CUT ((uint64_t)-3841) /* Frames are missing here. */
#define CONTEXT_LATER ((uint64_t)-3842) /* The number of a note's chain follows, which goes on from here. */
#define CONTEXT_NESTED ((uint64_t)-3843) /* A nested guest's sample: its chain, or else its address. */

/*
 * A runtime's own frame, such as Python's, has an address that no CPU can run, and stands for the native
 * frame that directly precedes it. Its lowest bits are its line, or 0.
 */
#define RUNTIME_ADDRESSES (UINT64_C(1) << 62)

enum {
	RUNTIME_LINE_BITS = 22,
	MAX_CHAIN_FRAMES = 1000,
	CHAIN_TAIL_WORDS = 16, /* Reserved for the markers that end a chain. */
};

struct chain {
	size_t count;
	uint64_t words[MAX_CHAIN_FRAMES + CHAIN_TAIL_WORDS];
};

static inline bool chain_is_full(const struct chain *chain)
{
	return chain->count >= MAX_CHAIN_FRAMES;
}

static inline void chain_add(struct chain *chain, uint64_t word)
{
	if (chain->count < MAX_CHAIN_FRAMES + CHAIN_TAIL_WORDS)
		chain->words[chain->count++] = word;
}

static inline bool chain_has(const struct chain *chain, uint64_t word)
{
	for (size_t i = 0; i < chain->count; i++) {
		if (chain->words[i] == word)
			return true;
	}
	return false;
}

static inline bool address_is_of_runtime(uint64_t address)
{
	return address - RUNTIME_ADDRESSES < RUNTIME_ADDRESSES;
}

/* A guest can put anything where an address should be, and must not be able to forge a marker. */
static inline bool address_is_marker(uint64_t address)
{
	return address >= PERF_CONTEXT_MAX;
}

static inline void chain_mark_cut(struct chain *chain)
{
	if (!chain->count || chain->words[chain->count - 1] != CONTEXT_CUT)
		chain_add(chain, CONTEXT_CUT);
}

/* The chain of a sample at @ip, in the context of @marker, whose callers are not known. */
static inline void chain_add_cut_leaf(struct chain *chain, uint64_t marker, uint64_t ip)
{
	if (!address_is_marker(ip)) {
		chain_add(chain, marker);
		chain_add(chain, ip);
	}
	chain_add(chain, CONTEXT_CUT);
}

/* The chain of a guest's sample for which the BPF sampler captured no stack. */
static inline void chain_add_uncaptured(struct chain *chain, uint64_t marker, uint64_t ip, bool is_nested)
{
	if (is_nested)
		chain_add(chain, CONTEXT_NESTED);
	else
		chain_add_cut_leaf(chain, marker, ip);
}

/* The number of the guest task at the end of a sample's chain, or 0. */
static inline uint64_t chain_task(const struct cursor *words)
{
	struct cursor tail = cursor_rest(words);

	cursor_take(&tail, cursor_left(&tail) - 2 * sizeof(uint64_t));
	return !tail.overrun && cursor_u64(&tail) == CONTEXT_TASK ? cursor_u64(&tail) : 0;
}

static inline bool chain_is_nested(const struct cursor *words)
{
	struct cursor head = cursor_rest(words);
	return cursor_u64(&head) == CONTEXT_NESTED;
}
