/*
 * Takes samples whose locations and callers are still keys, gives those their ids, and passes the samples to
 * a sink. Most of that time is cache misses, so they travel in batches, whose lookups overlap.
 */
#pragma once

#include "host/stacks/attributed.h"
#include "host/stacks/known_chains.h"

enum {
	BATCH_SAMPLES = MOST_INTERN_PATHS,
	BATCH_FRAMES = 1024, /* A batch ends with the sample whose callers reach this. */
};

struct sample_batch {
	size_t count;
	struct attributed samples[BATCH_SAMPLES];
	uint64_t times_ns[BATCH_SAMPLES], periods[BATCH_SAMPLES];
	/* The last sample itself and its thread, if it has raw data or whole samples are wanted. Or NULL. */
	const struct record *last;
	struct thread *last_thread;
};

typedef struct error *sample_sink(void *context, const struct sample_batch *batch);

/* Each sample's callers are still the root that its frames go on. */
struct keyed_batch {
	struct sample_batch batch;
	struct location_key keys[BATCH_SAMPLES];
	struct keyed_callers callers[BATCH_SAMPLES]; /* Only with stacks. Their keys are the frames. */
	size_t frame_count;
	struct location_key frames[]; /* Behind them there is room for one more stack of any depth. */
};

struct sample_queue;

/*
 * With @in_background it works on a thread of its own. Until it has finished, nothing else may then use the
 * tables of @stacks and of its locations, and @sink may use only the batch's numbers. @known is NULL
 * unless the batches have callers.
 */
struct sample_queue *sample_queue_create(struct stacks *stacks, struct known_chains *known, sample_sink *sink,
					 void *context, bool in_background);
void sample_queue_destroy(struct sample_queue *queue);
DEFINE_RELEASE(sample_queue)

/* The batch to fill. Passing it empties it. */
struct keyed_batch *sample_queue_batch(const struct sample_queue *queue);
struct error *sample_queue_pass(struct sample_queue *queue);
/* Waits until the sink has had all that was passed. */
struct error *sample_queue_finish(struct sample_queue *queue);
