/* Stacks by their names, as one tree for any number of recordings. Frames that are named alike are merged. */
#pragma once

#include "host/analysis/report_inputs.h"

#define NO_NODE UINT32_MAX

/* The kinds of frames besides those of enum mode. */
enum {
	KIND_EXIT = MODE_COUNT,
	KIND_OTHER, /* A mark, or something that a stack belongs to. */
	KIND_COUNT,
};

struct named_frame {
	const char *name;
	const char *dso; /* This and the rest are 0 where only names count. */
	const char *line; /* NULL unless lines count, and it has one. */
	uint64_t kind;
	const char *guest; /* The label of the guest whose code it is. NULL for the host's. */
};

enum naming {
	BY_NAME = 0,
	BY_MODE = 1,
	BY_FILE = 2,
	BY_MODE_AND_FILE = BY_MODE | BY_FILE,
	BY_LINE = 4,
	BY_GUEST = 8,
};

struct named_stacks {
	unsigned naming;
	struct intern frames; /* struct named_frame */
	/* Pairs of the caller's node and a frame. A caller comes before what it calls. */
	struct intern nodes;

	const struct pipeline *pipeline; /* The pipeline whose ids index the next two arrays. */
	GArray *node_of_stack, *frame_of_location;
	GArray *pending;
};

void named_stacks_init(struct named_stacks *stacks, unsigned naming);
void named_stacks_deinit(struct named_stacks *stacks);

/* The samples that follow are @pipeline's. */
void named_stacks_begin(struct named_stacks *stacks, const struct pipeline *pipeline);
/* The node of a sample's whole stack, on top of @root, which may be NO_NODE. */
uint32_t named_stacks_add(struct named_stacks *stacks, const struct attributed *sample, uint32_t root);
/* The same for up to MOST_INTERN_PATHS samples, and faster. Each of @nodes is the root, and then the stack.
 */
void named_stacks_add_batch(struct named_stacks *stacks, const struct attributed *const *samples,
			    size_t count, uint32_t *nodes);
/* Adds a node on top of @root that is a label and no function. */
uint32_t named_stacks_add_label(struct named_stacks *stacks, uint32_t root, const char *label);

static inline uint32_t named_stacks_caller(const struct named_stacks *stacks, uint32_t node)
{
	return (uint32_t)(*intern_row(&stacks->nodes, node) >> 32);
}

static inline uint32_t named_stacks_frame_id(const struct named_stacks *stacks, uint32_t node)
{
	return (uint32_t)*intern_row(&stacks->nodes, node);
}

static inline struct named_frame named_stacks_frame(const struct named_stacks *stacks, uint32_t frame)
{
	const uint64_t *row = intern_row(&stacks->frames, frame);

	return (struct named_frame){ intern_pointer(row[0]), intern_pointer(row[1]), intern_pointer(row[2]),
				     row[3], intern_pointer(row[4]) };
}

const char *frame_kind_name(uint64_t kind);

/* The machine and process of a sample's stack: a guest and its task, or the host and its thread. */
void sample_owner(const struct pipeline *pipeline, const struct attributed *sample, const char **ret_machine,
		  const char **ret_process);
