/* Why a test failed: the guests with no operating system that asserted, faulted, or still ran when they were
 * killed. */
#pragma once

#include "host/analysis/filter.h"

/* Its texts are printable. Those that are not known are NULL. */
struct verdict {
	struct guest_event event;
	const char *vm;
	int32_t vcpu;
	GArray *stack; /* Locations, from the innermost on. For a hang it begins in the function that loops.
			*/
	/* The place to look at: the innermost that is not inlined from a header. */
	const char *function, *path, *source;
	int line;
	int loop_first, loop_last; /* The lines that a hang was seen at there, or 0. */
};

/* Of struct verdict, the earliest first. The pipeline must have kept guests' events. @filter may be NULL. */
GArray *verdicts_create(struct pipeline *pipeline, const struct filter *filter);

/* Why a command that ran a guest and failed can have none, or NULL. */
const char *verdicts_explain_absence(const struct pipeline *pipeline);
