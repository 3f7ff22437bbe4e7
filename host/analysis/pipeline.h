/*
 * What every reading command runs: records in time order, through the machines, to attributed samples, and
 * then names.
 */
#pragma once

#include "host/analysis/sample_queue.h"
#include "host/exits/exits.h"
#include "host/exits/guest_events.h"
#include "host/names/stand_ins.h"
#include "host/perfdata/reading/reader.h"
#include "host/stacks/details.h"
#include "host/stacks/shape.h"
#include "host/stacks/stacks.h"

struct pipeline;

/* Is given each of the kernel's records that is no sample, in time order among the samples. */
typedef struct error *record_sink(void *context, const struct pipeline *pipeline,
				  const struct record *record);

/* Is called now and then with the number of records read, and a last time when all have been. */
struct progress {
	void (*tell)(void *context, uint64_t done, uint64_t total); /* Or NULL. */
	void *context;
};

static inline void progress_tell(struct progress progress, uint64_t done, uint64_t total)
{
	if (progress.tell)
		progress.tell(progress.context, done, total);
}

struct pipeline_options {
	enum {
		ALL_SAMPLES,
		PROFILE_SAMPLES, /* Not those of the events that --exits and --off-cpu add. */
		WAIT_SAMPLES, /* Only those of threads that were off their CPUs. */
		NO_SAMPLES,
	} samples;
	bool adds_waits; /* To PROFILE_SAMPLES: guests' waits, each with its DETAIL_WAIT. */
	bool idle_waits; /* Without it, waits that may only be for work are left out. */
	struct exit_sink exits; /* The pipeline sets all but its first three fields. */
	bool ignore_exits;
	bool guest_events; /* Keep those that verdicts are made from. */
	bool guest_code; /* A guest with no sign of a kernel runs its hypervisor's code. */
	bool goes_on; /* Another run will follow, so exits without an entry yet stay open. */
	bool stacks; /* Without it no sample has callers. */
	bool merge_threads; /* Threads that serve no VM are merged by their name. */
	bool addresses; /* Keep the run-time address of every frame. */
	bool merge_unmapped; /* No output shows the address of a caller that has no name. */
	bool by_function; /* No output tells the addresses of one function apart. */
	bool preload; /* Read symbols meanwhile, on another thread. */
	bool sink_is_detached; /* It uses only a batch's numbers, so it may run on another thread. */
	bool stitch_calls, branch_history; /* See stacks.h. */
	bool branches; /* A sample is replaced by one for each of its branches, at the source. */
	unsigned details; /* DETAIL() of each that is wanted. */
	bool whole_samples; /* Every sample ends its batch. */
	struct machines_options machines; /* Read only by pipeline_create(). */
	struct time_bins bins; /* For vCPUs' time. */
	struct progress progress;
	record_sink *other_records; /* Or NULL. It has the context of the samples' sink. */
	/* Samples outside this range are not delivered, but still show what their machine runs. */
	uint64_t start_ns, end_ns;
};

/* A sink for when only the machines and the locations matter. */
sample_sink pipeline_drop_samples;

struct pipeline {
	struct locations locations;
	struct stacks stacks;
	struct reader *reader; /* Borrowed. */
	const struct recording *recording;
	struct machines *machines;
	const struct symbol_sources *sources; /* Borrowed. */
	struct dso_files *files;
	struct details details;
	GRegex *parent; /* For the key of that name, or NULL. Borrowed. */
	struct exits *exits; /* NULL if the recording has none. */
	struct guest_events guest_events;
	bool has_stacks, has_auxiliary, has_branches, has_waits;
	uint64_t waits, idle_waits_ns; /* The samples of waits that the last run made, and the time that it
					  left out. */
	GHashTable *merged_threads; /* A thread for each name. */
	struct names *names; /* NULL until pipeline_analyse(). */
	struct stand_ins *stand_ins; /* NULL unless that was by function. */
};

struct pipeline *pipeline_create(struct reader *reader, const struct symbol_sources *sources,
				 const struct pipeline_options *options);
void pipeline_destroy(struct pipeline *pipeline);
DEFINE_RELEASE(pipeline)

/*
 * Reads the records that are due and pushes each sample to @sink. Then it recognises the guests that are test
 * programs and names every location. A recording that is followed may be analysed again as it grows.
 */
struct error *pipeline_analyse(struct pipeline *pipeline, const struct pipeline_options *options,
			       const struct warnings *warnings, sample_sink *sink, void *context);

static inline const struct thread *pipeline_thread(const struct pipeline *pipeline,
						   const struct attributed *sample)
{
	return threads_at(&pipeline->machines->host->threads, sample->thread);
}

static inline const struct event *pipeline_event(const struct pipeline *pipeline, uint32_t index)
{
	return event_list_at(&pipeline->recording->metadata.events, index);
}

/* The location that outputs may name in the place of @location. */
static inline uint32_t pipeline_stand_in(const struct pipeline *pipeline, uint32_t location)
{
	return pipeline->stand_ins ? stand_ins_find(pipeline->stand_ins, location) : location;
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

/* The label of @vm, with "#2" and so on while @thread runs a later VM of its process. */
const char *pipeline_vm_label(const struct pipeline *pipeline, const struct machine *vm,
			      const struct thread *thread);

/* The locations (uint32_t) of a stack, from the innermost on, with a frame for each inlined function. */
GArray *pipeline_whole_stack(struct pipeline *pipeline, struct attributed at);

/* The innermost location of a sample that lies beyond a kernel's locks and scheduler, or else its own. */
uint32_t pipeline_beyond_locks(const struct pipeline *pipeline, const struct attributed *sample);

/* How many events the last run took samples of, and how many samples those have. */
size_t pipeline_sampled_events(const struct pipeline *pipeline, uint64_t *ret_samples);

/* Whether any event that has samples has any of these PERF_SAMPLE_ fields. */
bool pipeline_has_fields(const struct pipeline *pipeline, uint64_t fields);

/* The name of the host's thread. */
const char *pipeline_comm(const struct pipeline *pipeline, const struct attributed *sample);
