#include "host/analysis/named_stacks.h"

#include <inttypes.h>

enum {
	MEMO_STEP = 4096
};

struct known_stack {
	uint32_t root, node_plus_one;
};

/* The element @index of @memo, which is zeros until it is set. Valid until the next call. */
static inline void *memo_at(GArray *memo, uint32_t index, size_t size)
{
	if (index >= memo->len)
		g_array_set_size(memo, MAX(index + 1, memo->len + MEMO_STEP));
	return memo->data + index * size;
}

void named_stacks_init(struct named_stacks *stacks, unsigned naming)
{
	*stacks = (struct named_stacks){ naming, .pending = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
	intern_init(&stacks->frames, 5, 0);
	intern_init(&stacks->nodes, 1, 0);
	stacks->node_of_stack = g_array_new(FALSE, TRUE, sizeof(struct known_stack));
	stacks->frame_of_location = g_array_new(FALSE, TRUE, sizeof(uint32_t));
}

void named_stacks_deinit(struct named_stacks *stacks)
{
	intern_deinit(&stacks->frames);
	intern_deinit(&stacks->nodes);
	g_array_unref(stacks->node_of_stack);
	g_array_unref(stacks->frame_of_location);
	g_array_unref(stacks->pending);
}

const char *frame_kind_name(uint64_t kind)
{
	return kind < MODE_COUNT ? mode_name((enum mode)kind) : kind == KIND_EXIT ? "exit" : "other";
}

static uint32_t add_frame(struct named_stacks *stacks, struct named_frame frame)
{
	return intern_add(&stacks->frames,
			  (uint64_t[]){ (uintptr_t)frame.name, (uintptr_t)frame.dso, (uintptr_t)frame.line,
					frame.kind, (uintptr_t)frame.guest });
}

static struct named_frame name_location(const struct named_stacks *stacks, uint32_t location)
{
	struct names *names = stacks->pipeline->names;
	const struct frame *frame = names_frame(names, location);
	struct named_frame named = { names_function(names, location) };

	if (stacks->naming & BY_FILE && !frame->is_mark)
		named.dso = frame->dso;
	if (stacks->naming & BY_GUEST && !machine_is_host(frame->machine))
		named.guest = frame->machine->label;
	if (stacks->naming & BY_MODE) {
		named.kind = !frame->is_mark ? frame->mode
			     : locations_at(&stacks->pipeline->locations, location).space == SPACE_EXIT
				     ? KIND_EXIT
				     : KIND_OTHER;
	}
	if (stacks->naming & BY_LINE && !frame->is_mark) {
		const char *line = names_source_line(names, location);
		named.line = *line == '?' ? NULL : line;
		named.name = named.line ? names_format(names, "%s %s", named.name, line)
					: names_format(names, "%s+0x%" PRIx64, named.name, frame->offset);
	}
	return named;
}

static uint32_t frame_of(struct named_stacks *stacks, uint32_t location)
{
	uint32_t stand_in = pipeline_stand_in(stacks->pipeline, location);
	uint32_t *frame = memo_at(stacks->frame_of_location, stand_in, sizeof(*frame));

	*frame = *frame ? *frame : 1 + add_frame(stacks, name_location(stacks, stand_in));
	return *frame - 1;
}

static uint32_t extend(struct named_stacks *stacks, uint32_t node, uint32_t location)
{
	return intern_add(&stacks->nodes, &(uint64_t){ intern_pair(node, frame_of(stacks, location)) });
}

static struct known_stack *known_stack(struct named_stacks *stacks, uint32_t stack)
{
	return memo_at(stacks->node_of_stack, stack, sizeof(struct known_stack));
}

/* Walks outwards to the first stack whose node under @root is cached, and adds the frames on the way back. */
static uint32_t node_of(struct named_stacks *stacks, uint32_t stack, uint32_t root)
{
	const struct stacks *recorded = &stacks->pipeline->stacks;
	uint32_t node = root, depth = 0;

	for (; stack != NO_STACK; stack = stacks_caller(recorded, stack)) {
		const struct known_stack *known = known_stack(stacks, stack);
		if (known->node_plus_one && known->root == root) {
			node = known->node_plus_one - 1;
			break;
		}
		*(uint32_t *)memo_at(stacks->pending, depth++, sizeof(uint32_t)) = stack;
	}
	while (depth--) {
		stack = g_array_index(stacks->pending, uint32_t, depth);
		node = extend(stacks, node, stacks_location(recorded, stack));
		*known_stack(stacks, stack) = (struct known_stack){ root, node + 1 };
	}
	return node;
}

void named_stacks_begin(struct named_stacks *stacks, const struct pipeline *pipeline)
{
	stacks->pipeline = pipeline;
	g_array_set_size(stacks->node_of_stack, 0);
	g_array_set_size(stacks->frame_of_location, 0);
}

uint32_t named_stacks_add(struct named_stacks *stacks, const struct attributed *sample, uint32_t root)
{
	return extend(stacks, node_of(stacks, sample->callers, root), sample->location);
}

void named_stacks_add_batch(struct named_stacks *stacks, const struct attributed *const *samples,
			    size_t count, uint32_t *nodes)
{
	uint64_t keys[MOST_INTERN_PATHS];

	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(
			memo_at(stacks->frame_of_location, samples[i]->location, sizeof(uint32_t)));
		if (samples[i]->callers != NO_STACK)
			__builtin_prefetch(known_stack(stacks, samples[i]->callers));
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t callers = node_of(stacks, samples[i]->callers, nodes[i]);
		keys[i] = intern_pair(callers, frame_of(stacks, samples[i]->location));
	}
	intern_add_batch(&stacks->nodes, keys, count, nodes);
}

uint32_t named_stacks_add_label(struct named_stacks *stacks, uint32_t root, const char *label)
{
	return intern_add(
		&stacks->nodes,
		&(uint64_t){ intern_pair(
			root, add_frame(stacks, (struct named_frame){ label, .kind = KIND_OTHER })) });
}

void sample_owner(const struct pipeline *pipeline, const struct attributed *sample, const char **ret_machine,
		  const char **ret_process)
{
	const char *guest_comm = pipeline_guest_comm(pipeline, sample);
	const struct machine *vm = guest_comm ? pipeline_vm(pipeline, sample) : NULL;

	*ret_machine = (vm ? vm : pipeline->machines->host)->label;
	*ret_process = guest_comm ? guest_comm : pipeline_comm(pipeline, sample);
}
