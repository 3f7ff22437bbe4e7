#include "host/stacks/known_chains.h"

typedef unsigned __int128 uint128_t;

/*
 * A slot holds 56 bits of a chain's hash, and its depth. The hash is UMAC's NH with random keys, so no guest
 * or file can choose chains that collide. By chance, a billion samples meet one collision in 70 million
 * reports.
 */
enum {
	DEPTH_BITS = 8,
	MOST_WORDS = (1 << DEPTH_BITS) - 2,
	FEWEST_WORDS = 3, /* A marker, the leaf and a caller. */
	CONTEXT_WORDS = 4,
	MOST_SLOT_BITS = 19,
	SAMPLES_IN_A_SLOT = 8,
};

struct known_chains {
	uint128_t multiplier;
	uint64_t chain_keys[2 + MOST_WORDS], context_keys[CONTEXT_WORDS];
	unsigned slot_bits;
	uint64_t *slots;
	uint32_t *stacks; /* By slot. Only known_chains_resolve() uses them. */
};

static void randomise(uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		words[i] = intern_pair(g_random_int(), g_random_int());
}

struct known_chains *known_chains_create(uint64_t samples)
{
	struct known_chains *known = g_new(struct known_chains, 1);
	uint64_t halves[2];

	randomise(halves, G_N_ELEMENTS(halves));
	known->multiplier = (uint128_t)halves[0] << 64 | halves[1] | 1;
	randomise(known->chain_keys, G_N_ELEMENTS(known->chain_keys));
	randomise(known->context_keys, G_N_ELEMENTS(known->context_keys));
	known->slot_bits = MIN(g_bit_storage(samples / SAMPLES_IN_A_SLOT), MOST_SLOT_BITS);
	known->slots = g_new0(uint64_t, 1 << known->slot_bits);
	known->stacks = g_new(uint32_t, 1 << known->slot_bits);
	return known;
}

void known_chains_destroy(struct known_chains *known)
{
	g_free(known->slots);
	g_free(known->stacks);
	g_free(known);
}

/* Whether the chain starts with the sample's own address, on which its callers then do not depend. */
static inline bool starts_with_leaf(const struct cursor *words, uint64_t ip)
{
	uint64_t marker = cursor_peek_u64(words, 0, 0);

	return ((marker == PERF_CONTEXT_KERNEL) | (marker == PERF_CONTEXT_USER) |
		(marker == PERF_CONTEXT_GUEST_KERNEL) | (marker == PERF_CONTEXT_GUEST_USER)) &&
	       cursor_peek_u64(words, sizeof(marker), 0) == ip && ip && !address_is_marker(ip) &&
	       !address_is_of_runtime(ip);
}

static inline bool has_plain_chain(const struct record *sample)
{
	const struct cursor *words = &sample->sample.callchain;
	size_t count = cursor_left(words) / sizeof(uint64_t);

	return count >= FEWEST_WORDS && count <= MOST_WORDS && !words->swap &&
	       starts_with_leaf(words, sample->sample.ip) && !sample->origin.machine_pid &&
	       (cpumode_is_guest(record_cpumode(sample)) || !event_has_user_frames(sample->event));
}

static inline uint128_t hash_pair(const uint64_t *keys, uint64_t first, uint64_t second)
{
	return (uint128_t)(first + keys[0]) * (second + keys[1]);
}

static inline uint128_t hash_chain(const struct known_chains *known, const struct record *sample)
{
	struct cursor words = cursor_rest(&sample->sample.callchain);
	const uint64_t *keys = known->chain_keys;

	words.swap = false;
	uint128_t sum = hash_pair(keys, intern_pair(words.size, sample->misc),
				  intern_pair(sample->pid, sample->event->index)) +
			hash_pair(keys + 2, cursor_u64(&words), 0);
	cursor_u64(&words);
	for (keys += 4; cursor_left(&words); keys += 2) {
		uint64_t first = cursor_u64(&words);
		sum += hash_pair(keys, first, cursor_u64(&words));
	}
	return sum * known->multiplier;
}

void known_chains_digest(const struct known_chains *known, const struct record *records, size_t count,
			 struct chain_digest *ret)
{
	for (size_t i = 0; i < count; i++) {
		ret[i].slot = NO_SLOT;
		if (records[i].type != PERF_RECORD_SAMPLE || !has_plain_chain(&records[i]))
			continue;
		uint128_t hash = hash_chain(known, &records[i]);
		ret[i] = (struct chain_digest){ (uint64_t)(hash >> (64 - MOST_SLOT_BITS)),
						(uint32_t)((uint64_t)(hash >> 64) >>
							   (64 - known->slot_bits)) };
		__builtin_prefetch(&known->slots[ret[i].slot]);
	}
}

/* A chain ends with its task's number. Counts of changes only grow, so their sum changes when one does. */
static uint64_t hash_context(const struct known_chains *known, const struct machines *machines,
			     const struct chain_query *query)
{
	const struct process *process = query->thread->process;
	const struct guest_task *task = query->thread->guest_task;
	const struct kernel *host = machines->host->kernel,
			    *guest = (process->guest ? process->guest : machines->default_guest)->kernel;
	uint64_t changes = process->space.changes + host->ksymbols.changes + guest->ksymbols.changes +
			   (task ? 1 + guest_task_map_changes(task) : 0);
	uint128_t sum = hash_pair(known->context_keys, (uintptr_t)process, intern_pair(host->id, guest->id)) +
			hash_pair(known->context_keys + 2, changes, query->root);

	return (uint64_t)(sum * known->multiplier >> 64);
}

size_t known_chains_find_callers(struct known_chains *known, struct stacks *stacks,
				 const struct chain_query *query, struct location_key *ret_keys,
				 struct keyed_callers *ret)
{
	const struct machines *machines = stacks->locations->machines;
	struct thread *thread = query->thread;
	uint32_t slot = query->digest.slot;
	uint64_t tag = 0;

	if (slot == NO_SLOT || thread->user_chain || thread->process->is_in_exec || machines->has_guest_elf) {
		slot = NO_SLOT;
	} else {
		tag = (query->digest.tag ^ hash_context(known, machines, query)) >> DEPTH_BITS << DEPTH_BITS;
		uint64_t depth = known->slots[slot] - tag;
		*ret = (struct keyed_callers){ 0, slot };
		if (depth && depth < 1 << DEPTH_BITS)
			return depth;
	}
	struct found_callers found = stacks_find_callers(stacks, query->sample, thread, ret_keys);
	*ret = (struct keyed_callers){ found.count, found.count && !found.needs_more ? slot : NO_SLOT };
	if (ret->slot != NO_SLOT)
		known->slots[slot] = tag + found.count;
	return found.count;
}

uint32_t known_chains_resolve(struct known_chains *known, struct keyed_callers callers, uint32_t stack)
{
	if (callers.slot == NO_SLOT)
		return stack;
	if (callers.keys)
		known->stacks[callers.slot] = stack;
	return known->stacks[callers.slot];
}
