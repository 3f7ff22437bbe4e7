#include "host/stacks/stacks.h"

#include "host/perfdata/chain.h"
#include "host/stacks/branch_history.h"
#include "host/stacks/call_records.h"

enum {
	MAX_FRAMES = RECORD_MAX_SIZE / sizeof(uint64_t) + MAX_CHAIN_FRAMES + CHAIN_TAIL_WORDS
};

void stacks_init(struct stacks *stacks, struct sites *sites, struct dso_files *files,
		 const struct warnings *warnings)
{
	*stacks = (struct stacks){
		.sites = sites,
		.user_frames = user_frames_create(sites->machines, files, warnings),
		.keys = g_new(struct site_key, MAX_FRAMES),
		.addresses = g_new(uint64_t, MAX_FRAMES),
		.site_ids = g_new(uint32_t, MAX_FRAMES),
	};
	intern_init(&stacks->nodes, 1, 0);
}

void stacks_deinit(struct stacks *stacks)
{
	intern_deinit(&stacks->nodes);
	g_free(stacks->keys);
	g_free(stacks->addresses);
	user_frames_destroy(stacks->user_frames);
	g_free(stacks->site_ids);
}

/* A chain that was made inside a guest has the markers that a host's would have. */
static bool read_marker(uint64_t marker, bool inside, enum space *space)
{
	switch (marker) {
	case PERF_CONTEXT_HV:
		*space = SPACE_FOREIGN;
		return true;
	case PERF_CONTEXT_KERNEL:
		*space = inside ? SPACE_GUEST_KERNEL : SPACE_HOST_KERNEL;
		return true;
	case PERF_CONTEXT_USER:
		*space = inside ? SPACE_GUEST_USER : SPACE_HOST_USER;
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
	bool inside = sample->origin.machine_pid, in_guest = space_is_guest(sample_space(sample));
	struct cursor chain =
		!in_guest && event_has_user_frames(sample->event)
			? user_frames_complete(stacks->user_frames, sample, thread, stacks->stitch_calls)
			: sample->sample.callchain;
	enum space space = inside ? SPACE_GUEST_USER : SPACE_HOST_USER;
	bool first_of_chain = true, first_of_context = true, in_note = false;
	size_t count = 0;

	while (cursor_left(&chain) && count < MAX_FRAMES) {
		uint64_t address = count + 1 < MAX_FRAMES ? cursor_u64(&chain) : CONTEXT_CUT;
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
				stacks->addresses[count] = 0;
				sites_locate(stacks->sites, thread, in_guest ? SPACE_MARK : SPACE_HOST_MARK,
					     CONTEXT_CUT, SITE_EXACT, &stacks->keys[count++]);
				continue;
			}
			if (!read_marker(address, inside, &space))
				return 0;
			first_of_context = true;
			continue;
		}
		/* A chain starts with the sample's own address. After a precise event that has skidded a
		 * little. */
		bool is_leaf =
			first_of_chain && (address == sample->sample.ip || sample->event->attr.precise_ip);
		if (!is_leaf && address) {
			stacks->addresses[count] = address;
			sites_locate(stacks->sites, thread, space, address,
				     first_of_context ? SITE_EXACT : SITE_RETURN, &stacks->keys[count++]);
		}
		first_of_chain = first_of_context = false;
	}
	return count;
}

/* Puts the keys from @first to @end, the last one first, on top of @stack. */
static uint32_t push_keys(struct stacks *stacks, uint32_t stack, size_t first, size_t end)
{
	sites_add(stacks->sites, stacks->keys + first, end - first, stacks->site_ids);
	for (size_t i = end - first; i--;)
		stack = stacks_push(stacks, stack, stacks->site_ids[i]);
	return stack;
}

uint32_t stacks_add_callers(struct stacks *stacks, const struct record *sample, struct thread *thread,
			    uint32_t root)
{
	size_t count = read_callers(stacks, sample, thread);

	if (!stacks->branch_history || event_records_calls(sample->event))
		return push_keys(stacks, root, 0, count);
	uint32_t stack =
		push_keys(stacks, root, branch_history_count_calls(sample, stacks->addresses, count), count);
	return push_keys(stacks, stack, 0,
			 branch_history_locate(stacks->sites, sample, thread, stacks->keys));
}
