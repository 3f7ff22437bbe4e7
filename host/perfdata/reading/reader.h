/* Reads a perf.data file or pipe, and hands out its records and notes in time order. */
#pragma once

#include "host/base/warnings.h"
#include "host/perfdata/metadata.h"
#include "host/perfdata/notes/drops.h"
#include "host/perfdata/reading/losses.h"
#include "host/perfdata/reading/stream.h"
#include "host/perfdata/record.h"

struct reader;

/* What opening a recording finds out about it. */
struct recording {
	struct metadata metadata;
	uint64_t size;
	bool pipe, compressed, big_endian;
	/* It has a FINISHED_ROUND. kvmprof writes its first after synthesizing what was already running. */
	bool has_rounds;
	bool complete; /* Neither cut short nor left by a killed recorder. */
	bool has_guest_tasks;
	bool marks_nested; /* Its recorder told nested guests' samples from their outer guests'. */
	unsigned format_version; /* Of kvmprof's notes; 0 for another tool's file. */
	uint64_t record_counts[RECORD_FIRST_TOOL_TYPE]; /* By type. */
	uint64_t lost; /* Records or samples that the kernel had no room for. */
	uint64_t trace_bytes; /* Of hardware trace, which is not decoded. */
	struct losses losses; /* Only where exits can be timed: with tracepoints. */
	struct deferred_chains *deferred;
	GArray *drops; /* struct drop: what the recorder left out. */
	GPtrArray *warnings; /* The reader's warnings about the recording, printable and without its name. */
	/* Pids with a guest sample, a note or a renamed thread. No other runs a VM. */
	GHashTable *possible_vms;
	uint64_t first_sample_ns, last_sample_ns;
};

/* Walks the whole recording once. @path may be a directory, or "-". Errors and warnings name the file. */
struct error *reader_create(const char *path, const struct warnings *warnings, struct reader **ret);
void reader_destroy(struct reader *reader);
DEFINE_RELEASE(reader)

/* Is shown each record in file order. @record is NULL unless it is the kernel's, and whole. */
struct record_visitor {
	void (*visit)(void *context, const struct stream_item *item, const struct record *record);
	void *context;
};

/* Only walks the recording. A damaged one is visited as far as it can be read. */
struct error *reader_walk(const char *path, const struct warnings *warnings,
			  const struct record_visitor *visitor);

const struct recording *reader_recording(const struct reader *reader);

/* Lets a long recording be read on another core. It does nothing after reader_follow(). */
void reader_read_ahead(struct reader *reader);
/* Some records, which are valid until the next call. None at the end. A note lives as long as the reader. */
struct error *reader_next(struct reader *reader, const struct record **ret, size_t *ret_count);

/*
 * Follows a recording in the pipe format as it is written to the file @fd, which it takes over. What has been
 * read is punched out of the file. No record is due before the first catch-up.
 */
struct reader *reader_follow(int fd);
/* Finds what has been added, and makes the records up to @until_ns due. */
struct error *reader_catch_up(struct reader *reader, uint64_t until_ns);
