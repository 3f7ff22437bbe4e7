/* What happens only on a terminal: a pager, colour and a line of progress. */
#pragma once

#include "host/analysis/pipeline.h"

#include <stdio.h>

/* $KVMPROF_PAGER, $PAGER or less. NULL if that is empty, or there is none. */
FILE *pager_open(void);
/* Waits until the user has left it. */
struct error *pager_close(FILE *pager);

/* For what goes to a terminal. */
bool colour_is_wanted(void);

struct progress_line {
	const char *doing, *path;
	gint64 last_us; /* When the work began, and then when the line was last written. */
	bool is_shown;
};

/* It borrows @line, and does nothing unless stderr is a terminal and the work takes a while. */
struct progress progress_on_terminal(struct progress_line *line);
