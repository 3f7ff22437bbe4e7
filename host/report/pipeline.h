/* The way of every command: records in time order, through the machines, to attributed samples, and then
 * names. */
#pragma once

#include "host/exits/exits.h"
#include "host/machine/names.h"
#include "host/perfdata/reader.h"
#include "host/stacks/stacks.h"

struct pipeline_options {
	enum {
		ALL_SAMPLES,
		PROFILE_SAMPLES, /* Not those of the events that --exits adds. */
		NO_SAMPLES,
	} samples;
	struct exit_sink exits; /* Only its first three fields count. */
	bool ignore_exits;
	bool goes_on; /* Another run will follow, so the exits that are open stay so. */
	bool stacks; /* Without it no sample has callers. */
	bool merge_threads; /* Of the threads that serve no VM, only the name matters. */
	bool addresses; /* Keep the run-time address of every frame. */
	uint64_t start_ns,
		end_ns; /* Samples before and after still count as evidence, but are not delivered. */
};

enum {
	BATCH_SAMPLES = 64
};

/* Samples travel in batches, so that the lookups of one can overlap with those of the next. */
struct sample_batch {
	size_t count;
	struct attributed samples[BATCH_SAMPLES];
	uint64_t times_ns[BATCH_SAMPLES], periods[BATCH_SAMPLES];
	struct cursor last_raw; /* A sample with raw data ends its batch. */
};

typedef struct error *sample_sink(void *context, const struct sample_batch *batch);

/* A sink for when only the machines and the sites matter. */
sample_sink pipeline_drop_samples;

struct pipeline {
	struct reader *reader; /* Borrowed. */
	const struct recording *recording;
	struct machines *machines;
	struct sites sites;
	struct stacks stacks;
	struct exits *exits; /* NULL if the recording has none. */
	bool has_stacks, has_support;
	GHashTable *stand_ins; /* A thread for each name. */
	struct names *names; /* NULL until pipeline_name(). */
};

struct pipeline *pipeline_create(struct reader *reader);
void pipeline_destroy(struct pipeline *pipeline);
DEFINE_RELEASE(pipeline)

/* Reads the whole recording, and pushes each sample to @sink. */
struct error *pipeline_run(struct pipeline *pipeline, const struct pipeline_options *options,
			   const struct warnings *warnings, sample_sink *sink, void *context);

/* After the run, and after test programs have been recognised. Borrows @sources. It may be repeated. */
void pipeline_name(struct pipeline *pipeline, const struct symbol_sources *sources);

static inline const struct thread *pipeline_thread(const struct pipeline *pipeline,
						   const struct attributed *sample)
{
	return threads_at(&pipeline->machines->host->threads, sample->thread);
}

static inline const struct event *pipeline_event(const struct pipeline *pipeline, uint32_t index)
{
	return event_list_at(&pipeline->recording->metadata.events, index);
}

/* Or NULL. */
static inline const struct guest_task *pipeline_task(const struct pipeline *pipeline,
						     const struct attributed *sample)
{
	return guest_tasks_find(&pipeline->machines->guest_tasks, sample->task);
}

/* The name of the guest's process, or "[guest/PID]" where that is not known. NULL for the host's code, unless
 * it handles an exit. */
const char *pipeline_guest_comm(const struct pipeline *pipeline, const struct attributed *sample);

/* The guest that a sample's time was spent for, or NULL. */
const struct machine *pipeline_vm(const struct pipeline *pipeline, const struct attributed *sample);

/* How many events the last run took samples of, and how many samples those have. */
size_t pipeline_sampled_events(const struct pipeline *pipeline, uint64_t *ret_samples);
