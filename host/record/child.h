/* The command to be recorded: forked early, so that events can be attached, and held until it is released. */
#pragma once

#include "host/base/error.h"

#include <signal.h>
#include <stdbool.h>

struct child {
	pid_t pid; /* 0 if there is none, or once it is reaped. */
	int channel; /* A byte releases it; it answers with an errno if the exec fails. */
	int status; /* As a shell would report it. */
};

/* It will run with the signal @mask. With @quiet_stdout its output goes to stderr. */
struct error *child_init(struct child *child, char *const *argv, const sigset_t *mask, bool quiet_stdout);
/* A child that was never released ends without running. */
void child_deinit(struct child *child);

/* Returns once the command runs. A failure sets the status to 126 or 127. */
struct error *child_release(struct child *child, const char *name);

/* Whether it has ended. With @wait, it has when this returns. */
bool child_reap(struct child *child, bool wait);

/* Whether @pid is the command, or has been started by it. */
bool child_has_descendant(const struct child *child, int32_t pid);
