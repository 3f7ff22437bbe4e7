#include "host/stacks/stacks.h"
#include "host/perfdata/chain.h"

enum {
	MAX_FRAMES = RECORD_MAX_SIZE / sizeof(uint64_t) + MAX_CHAIN_FRAMES + CHAIN_TAIL_WORDS
};

void stacks_init(struct stacks *stacks, struct sites *sites)
{
	*stacks = (struct stacks){
		.sites = sites,
		.keys = g_new(struct site_key, MAX_FRAMES),
		.site_ids = g_new(uint32_t, MAX_FRAMES),
	};
	intern_init(&stacks->nodes, 1, 0);
}

void stacks_deinit(struct stacks *stacks)
{
	intern_deinit(&stacks->nodes);
	g_free(stacks->keys);
	g_free(stacks->site_ids);
}

static bool read_marker(uint64_t marker, enum space *space)
{
	switch (marker) {
	case PERF_CONTEXT_HV:
		*space = SPACE_FOREIGN;
		return true;
	case PERF_CONTEXT_KERNEL:
		*space = SPACE_HOST_KERNEL;
		return true;
	case PERF_CONTEXT_USER:
		*space = SPACE_HOST_USER;
		return true;
	case PERF_CONTEXT_GUEST:
	case PERF_CONTEXT_GUEST_KERNEL:
		*space = SPACE_GUEST_KERNEL;
		return true;
	case PERF_CONTEXT_GUEST_USER:
		*space = SPACE_GUEST_USER;
		return true;
	default:
		return false;
	}
}

/*
 * Stores the frames that called the leaf, innermost first, and returns their number. The first address of
 * each context is where that context was interrupted; the others are return addresses.
 */
static size_t read_callers(struct stacks *stacks, const struct record *sample, struct thread *thread)
{
	struct cursor chain = sample->sample.callchain;
	enum space space = SPACE_HOST_USER;
	bool first_of_chain = true, first_of_context = true, in_note = false;
	size_t count = 0;

	while (cursor_left(&chain) && count < MAX_FRAMES) {
		uint64_t address = cursor_u64(&chain);
		if (address_is_marker(address)) {
			if (address == CONTEXT_TASK || address == CONTEXT_NESTED)
				break;
			const struct cursor *later =
				address == CONTEXT_LATER && !in_note
					? guest_tasks_later_chain(&stacks->sites->machines->guest_tasks,
								  cursor_u64(&chain))
					: NULL;
			if (later) {
				chain = *later;
				in_note = true;
				continue;
			}
			if (address == CONTEXT_CUT || address == CONTEXT_LATER) {
				sites_locate(stacks->sites, thread, SPACE_MARK, CONTEXT_CUT, false,
					     &stacks->keys[count++]);
				continue;
			}
			if (!read_marker(address, &space))
				return 0;
			first_of_context = true;
			continue;
		}
		/* A chain starts with the sample's own address. After a precise event that has skidded a
		 * little. */
		bool is_leaf =
			first_of_chain && (address == sample->sample.ip || sample->event->attr.precise_ip);
		if (!is_leaf && address)
			sites_locate(stacks->sites, thread, space, address, !first_of_context,
				     &stacks->keys[count++]);
		first_of_chain = first_of_context = false;
	}
	return count;
}

uint32_t stacks_add_callers(struct stacks *stacks, const struct record *sample, struct thread *thread,
			    uint32_t root)
{
	size_t count = read_callers(stacks, sample, thread);
	uint32_t stack = root;

	sites_add(stacks->sites, stacks->keys, count, stacks->site_ids);
	while (count)
		stack = stacks_push(stacks, stack, stacks->site_ids[--count]);
	return stack;
}
