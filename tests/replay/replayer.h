/* Plays the recorder's part to a worker, from a transcript: see guest/vm/transcript.h. */
#pragma once

#include "guest/vm/transcript.h"
#include "host/perfdata/record_encode.h"

struct replayed_entry {
	struct transcript_entry header;
	const uint8_t *request, *answer, *file;
};

struct replayer {
	struct link link;
	GArray *entries; /* struct replayed_entry */
	GHashTable *by_request; /* The indices of the entries that answer it, ascending. */
	size_t next, batch_end; /* The entries that follow the last batch of inputs. */
	GByteArray *results, *saved_results; /* What the worker gives now, and gave then. */
	bool has_ended;
	uint64_t unmatched; /* Requests that were not made at that point of the transcript. */
};

/* Borrows @transcript. One that is cut short ends at its last whole entry. */
void replayer_init(struct replayer *replayer, struct cursor transcript);
void replayer_deinit(struct replayer *replayer);

/* Starts @events with one event for samples that have stacks, and returns that. */
struct event *replayer_init_events(struct event_list *events);

/* The answer that @request had the first time. Thread-safe. */
void replayer_give_first(const struct replayer *replayer, const struct request *request,
			 struct answer *answer);

/*
 * Runs a worker to the end. One that asks for other things than were saved, as when its code or the
 * transcript has been changed, gets the nearest answer to the same request, or a failure.
 */
void replayer_run(struct replayer *replayer);
