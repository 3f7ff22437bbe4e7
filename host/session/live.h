/*
 * A recording that is read as it is made. The recorder is a child process, and writes to a file in memory.
 * Both sides remember every thread and address that they have met, so from time to time a successor
 * records beside them until it can take over.
 */
#pragma once

#include "host/analysis/exits/exit_profile.h"
#include "host/session/live_recorder.h"

struct live_options {
	const struct recording_options *recording; /* Its symbols and its output are the session's to set. */
	const struct source_options *sources;
	uint64_t interval_ns;
	uint64_t updates; /* The session ends after this many intervals, unless it is 0. */
	uint64_t renew_ns; /* The longest life of one recorder. */
	enum device device;
	uint64_t slow_ns;
	bool stacks; /* Without it no sample has callers. */
	bool keeps_messages; /* They are left for live_message(), and do not go to the recording's sinks. */
};

struct live_interval {
	uint64_t number; /* From 1. */
	char *title; /* The time of day. */
	struct pipeline *pipeline;
	struct profile profile; /* Yet to be selected from, like the next. */
	struct exit_profile exits;
	struct text_pool *pool; /* Has the pipeline's texts. */
	uint64_t start_ns, elapsed_ns, lost;
	GArray *drops; /* struct drop: those that were told in this interval, without their texts. */
};

struct live;

/* Borrows what @options points to. Blocks SIGINT, SIGTERM and SIGHUP, which then end the session. */
struct error *live_create(const struct live_options *options, struct live **ret);
void live_destroy(struct live *live);
DEFINE_RELEASE(live)

/*
 * Waits for the next interval, for input on @input_fd or for a signal. @input_fd may be -1. *@ret is NULL
 * unless there is a new interval. The one before is gone in either case.
 */
struct error *live_wait(struct live *live, int input_fd, struct live_interval **ret);
bool live_has_ended(const struct live *live);
/* The recorder's latest warning, or NULL. */
const char *live_message(const struct live *live);
