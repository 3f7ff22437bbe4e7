/* What the recorder's three files share. Nothing else includes it. */
#pragma once

#include "host/base/clock.h"
#include "host/record/child.h"
#include "host/record/counters.h"
#include "host/record/cpu_watch.h"
#include "host/record/output.h"
#include "host/record/recorder.h"
#include "host/record/signals.h"

enum {
	LAST_WORDS_SIZE = 512 /* Kept free for the notes that say what a full file lacks. */
};

enum ending {
	NOT_ENDED,
	TARGET_ENDED,
	TIME_IS_UP,
	TIME_IS_UP_FOR_VM, /* The command runs a VM with an operating system, and so runs on. */
	SIGNALLED,
	FILE_IS_FULL,
};

struct recorder {
	const struct recorder_options *options;
	struct event_list events;
	struct resolved_target target;
	struct signals signals;
	struct child child;
	struct output output;
	struct counters *counters;
	struct cpu_watch *cpus;
	struct synthesizer *synthesizer;
	struct record_filter filter;
	GByteArray *drained;
	uint64_t trailer_size;
	uint64_t start_ns, end_ns, next_flush_ns, next_refresh_ns, round_ns, cpus_seen_ns;
	bool rounds_started, warned_of_room;
};

/* recorder_file.c: from the rings and the guests to a file of limited size. */

struct error *recorder_flush(struct recorder *recorder);
/* Returns when the oldest sample that still waits for its chain was taken, or UINT64_MAX. */
uint64_t recorder_collect_from_guests(struct recorder *recorder);
bool recorder_is_described(const struct recorder *recorder);
/* Says it now, and to whoever reads the recording. */
void recorder_warn(struct recorder *recorder, const char *text);
/* The sampler also counts the exits of VMs that are not recorded. */
GArray *recorder_read_drops(const struct recorder *recorder, bool all);
/* While the file has no room they wait for the end, so that each is written once more at most. */
void recorder_write_drops(struct recorder *recorder, bool at_end);
/* Once a second. */
void recorder_check_load(struct recorder *recorder);
struct error *recorder_collect(struct recorder *recorder);
void recorder_add_names(struct recorder *recorder, const GByteArray *records);

/* recorder_command.c: signals, and the command that is recorded. */

/* Whether one says to stop. A period hears that from its rotation instead. */
bool recorder_read_signals(struct recorder *recorder);
/* A command that outlives a full disk or a failed write is left to run: it may be a VM. */
void recorder_signal_command(const struct recorder *recorder, enum ending *ending);
/* Unless it runs on. */
void recorder_note_command_end(struct recorder *recorder, enum ending ending);
int recorder_await_command(struct recorder *recorder, enum ending ending);
