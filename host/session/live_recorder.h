/* One recorder of a live session: a child process that writes to a file in memory, and the pipeline that
 * follows it. */
#pragma once

#include "host/analysis/pipeline.h"
#include "host/session/recording.h"

/* Counted with g_rc_box_acquire(), so that texts can outlive their pipeline. */
struct text_pool {
	GStringChunk *strings;
};

void text_pool_release(struct text_pool *pool);

struct live_recorder {
	pid_t pid; /* 0 once it is reaped. */
	int message_fd;
	char *failure; /* What it said last before it failed, or NULL. */
	struct reader *reader;
	struct text_pool *pool;
	struct pipeline *pipeline; /* NULL until it is first read. */
	uint64_t ready_ns; /* Since when it has been known to record, with all described; or 0. */
	uint64_t lost_before;
	GArray *drops_before;
};

/* @symbols is the caller's own. With @is_silent nothing of the child's writes to stderr. */
struct error *live_recorder_create(const struct recording_options *options, struct opened_sources *symbols,
				   bool is_silent, struct live_recorder **ret);
void live_recorder_destroy(struct live_recorder *recorder);
DEFINE_RELEASE(live_recorder)

/* Passes on its warnings. Returns false once it has closed its end. */
bool live_recorder_read_messages(struct live_recorder *recorder, const struct warnings *warnings);
/* After that: waits for it. */
struct error *live_recorder_reap(struct live_recorder *recorder);
