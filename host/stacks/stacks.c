#include "host/stacks/stacks.h"

#include "host/perfdata/reading/deferred.h"
#include "host/stacks/branch_history.h"
#include "host/stacks/call_records.h"

enum {
	MAX_FRAMES = STACK_FRAME_ROOM - 1,
	MAX_DEFERRED_FRAMES = 510, /* What fits in the kernel's page for a deferred call chain. */
};

void stacks_init(struct stacks *stacks, struct locations *locations, struct dso_files *files,
		 const struct warnings *warnings)
{
	*stacks = (struct stacks){
		.locations = locations,
		.user_frames = user_frames_create(locations->machines, files, warnings),
		.keys = g_new(struct location_key, STACK_FRAME_ROOM),
		.addresses = g_new(uint64_t, STACK_FRAME_ROOM),
		.location_ids = g_new(uint32_t, STACK_FRAME_ROOM),
	};
	intern_init(&stacks->nodes, 1, 0);
}

void stacks_deinit(struct stacks *stacks)
{
	intern_deinit(&stacks->nodes);
	g_free(stacks->keys);
	g_free(stacks->addresses);
	user_frames_destroy(stacks->user_frames);
	g_free(stacks->location_ids);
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

/* The state of reading one sample's chain into keys. */
struct chain_reader {
	struct stacks *stacks;
	const struct record *sample;
	struct thread *thread;
	struct location_key *keys;
	bool in_guest;
	struct cursor words;
	bool words_are_joined_on; /* The words come from a note or a deferred call chain record. */
	bool needs_more;
	enum space space;
	size_t count;
	size_t until_limit; /* How many more addresses the kernel had room for. */
};

/* The kernel does not mark a chain that it cut at sample_max_stack, so one of that length counts as cut. */
static size_t address_limit(const struct record *sample, bool in_guest)
{
	const struct perf_event_attr *attr = &sample->event->attr;

	if ((in_guest && !sample->origin.machine_pid) || attr->sample_type & PERF_SAMPLE_STACK_USER ||
	    event_records_calls(sample->event))
		return SIZE_MAX;
	return attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH;
}

static void add_cut(struct chain_reader *reader)
{
	struct stacks *stacks = reader->stacks;

	stacks->addresses[reader->count] = 0;
	locations_find(stacks->locations, reader->thread, reader->in_guest ? SPACE_MARK : SPACE_HOST_MARK,
		       CONTEXT_CUT, LOCATION_EXACT, &reader->keys[reader->count++]);
}

static bool join_note(struct chain_reader *reader)
{
	const struct cursor *later = guest_tasks_later_chain(
		&reader->stacks->locations->machines->guest_tasks, cursor_u64(&reader->words));

	if (!later || reader->words_are_joined_on)
		return false;
	reader->words = *later;
	reader->words_are_joined_on = true;
	return true;
}

static bool join_deferred(struct chain_reader *reader)
{
	uint64_t cookie = cursor_u64(&reader->words);

	if (reader->words_are_joined_on ||
	    !deferred_chains_find(reader->stacks->deferred, reader->sample, cookie, &reader->words))
		return false;
	reader->words_are_joined_on = true;
	reader->until_limit = MAX_DEFERRED_FRAMES;
	return read_marker(PERF_CONTEXT_USER, reader->sample->origin.machine_pid, &reader->space);
}

/*
 * Returns false at the chain's end. A word that is no known marker is junk from following the frame pointer
 * of a program that keeps none: the frames before it stand, and the rest is lost.
 */
static bool follow_marker(struct chain_reader *reader, uint64_t marker)
{
	bool inside = reader->sample->origin.machine_pid;

	if (reader->thread->user_chain && !reader->words_are_joined_on &&
	    (marker == PERF_CONTEXT_USER || marker == CONTEXT_USER_DEFERRED)) {
		reader->words = thread_user_chain(reader->thread);
		reader->words_are_joined_on = true;
		reader->until_limit = SIZE_MAX;
		return true;
	}
	switch (marker) {
	case CONTEXT_TASK:
	case CONTEXT_NESTED:
		return false;
	case CONTEXT_LATER:
		reader->needs_more = true;
		if (!join_note(reader))
			add_cut(reader);
		return true;
	case CONTEXT_CUT:
		add_cut(reader);
		return true;
	case CONTEXT_USER_DEFERRED:
		/* A guest sample's host frames are the hypervisor's, and are not its callers. */
		if (reader->in_guest && !inside)
			return false;
		reader->needs_more = true;
		if (join_deferred(reader))
			return true;
		break;
	default:
		if (!read_marker(marker, inside, &reader->space))
			break;
		reader->needs_more |= space_is_guest(reader->space) && !reader->thread->guest_task;
		return true;
	}
	add_cut(reader);
	return false;
}

/* The first address of each context is where that context was interrupted; the others are return addresses.
 */
struct found_callers stacks_find_callers(struct stacks *stacks, const struct record *sample,
					 struct thread *thread, struct location_key *ret)
{
	bool in_guest = space_is_guest(sample_space(sample)), first_of_chain = true, first_of_context = true;
	struct chain_reader reader = {
		stacks,
		sample,
		thread,
		ret,
		in_guest,
		.words = !in_guest && event_has_user_frames(sample->event)
				 ? user_frames_complete(stacks->user_frames, sample, thread,
							stacks->stitch_calls)
				 : sample->sample.callchain,
		.space = sample->origin.machine_pid ? SPACE_GUEST_USER : SPACE_HOST_USER,
		.until_limit = address_limit(sample, in_guest),
	};

	bool follows_native = false;

	while (cursor_left(&reader.words)) {
		if (reader.count + 1 >= MAX_FRAMES) {
			add_cut(&reader);
			break;
		}
		uint64_t address = cursor_u64(&reader.words);
		if (address_is_marker(address)) {
			if (!follow_marker(&reader, address))
				break;
			first_of_context |= address != CONTEXT_CUT && address != CONTEXT_LATER;
			follows_native &= address == CONTEXT_LATER && reader.words_are_joined_on;
			continue;
		}
		/* A chain repeats the sample's address first, but with skid after a precise event. */
		bool is_leaf =
			first_of_chain && (address == sample->sample.ip || sample->event->attr.precise_ip);
		bool is_of_runtime =
			(thread->guest_task || thread->user_chain) && address_is_of_runtime(address);
		if (is_of_runtime && follows_native) {
			is_leaf = !reader.count;
			reader.count -= !is_leaf;
		}
		follows_native = address && !is_of_runtime;
		if (!is_leaf && address) {
			stacks->addresses[reader.count] = address;
			locations_find(stacks->locations, thread, reader.space, address,
				       first_of_context || is_of_runtime ? LOCATION_EXACT : LOCATION_RETURN,
				       &ret[reader.count++]);
		}
		first_of_chain = first_of_context = false;
		if (!--reader.until_limit && address_is_marker(cursor_peek_u64(&reader.words, 0, UINT64_MAX)))
			add_cut(&reader);
	}
	return (struct found_callers){ reader.count, reader.needs_more };
}

/* Puts the keys from @first to @end, the last one first, on top of @stack. */
static uint32_t push_keys(struct stacks *stacks, uint32_t stack, size_t first, size_t end)
{
	locations_add(stacks->locations, stacks->keys + first, end - first, stacks->location_ids);
	for (size_t i = end - first; i--;)
		stack = stacks_push(stacks, stack, stacks->location_ids[i]);
	return stack;
}

uint32_t stacks_add_callers(struct stacks *stacks, const struct record *sample, struct thread *thread,
			    uint32_t root)
{
	size_t count = stacks_find_callers(stacks, sample, thread, stacks->keys).count;

	if (!stacks->branch_history || event_records_calls(sample->event))
		return push_keys(stacks, root, 0, count);
	uint32_t stack =
		push_keys(stacks, root, branch_history_count_calls(sample, stacks->addresses, count), count);
	return push_keys(stacks, stack, 0,
			 branch_history_locate(stacks->locations, sample, thread, stacks->keys));
}
