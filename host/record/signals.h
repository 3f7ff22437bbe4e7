/* The signals that end a recording, taken from a descriptor. */
#pragma once

#include "host/base/error.h"

#include <signal.h>
#include <stdbool.h>

struct signals {
	int fd; /* The caller closes it. SIGCHLD makes it readable too. */
	sigset_t old_mask;
	int to_pass_on; /* One that reached only this process, or 0. */
};

/* Blocks them. A write to a closed pipe, or past the limit on a file's size, then fails and does not kill. */
struct error *signals_catch(struct signals *signals);
/* Whether one says to stop. */
bool signals_read(struct signals *signals);

/* After a fork: they have no effect on this process, and their usual one on programs that it starts. */
void signals_disregard(struct signals *signals);

/* Whether one that says to stop has come. It is left to be read. */
bool signals_stop_is_pending(void);
