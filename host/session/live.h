/*
 * A recording that is read as it is made. The recorder is a child process, and writes to a file in memory.
 * Both sides remember every thread and address that they have met, so they are started afresh from time to
 * time.
 */
#pragma once

#include "host/analysis/exit_profile.h"
#include "host/cli/flags/record_flags.h"

struct live {
	struct record_flags record;
	uint64_t interval_ns, frames, lifetime_ns;
	enum device device;
	uint64_t slow_ns;

	/* The latest interval. */
	struct pipeline *pipeline;
	struct profile profile;
	struct exit_profile exits;
	uint64_t elapsed_ns, lost;
	char *title;

	char *message; /* The recorder's latest, or NULL. */
	bool keeps_messages; /* They are not printed. */
	bool has_ended;

	pid_t recorder;
	int signal_fd, message_fd;
	struct reader *reader;
	uint64_t born_ns, read_ns, due_ns, lost_before, frames_made;
};

extern const struct flag live_flag_table[]; /* Their settings are a struct live. */

void live_init(struct live *live, char **argv);
void live_deinit(struct live *live);

struct error *live_start(struct live *live);

/*
 * Waits for the next interval, for input on @input_fd or for a signal. @input_fd may be -1. *@ret_is_new says
 * whether there is a new interval, whose profiles are yet to be selected from. The one before is gone in
 * either case.
 */
struct error *live_wait(struct live *live, int input_fd, bool *ret_is_new);
