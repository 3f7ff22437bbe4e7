/* Where a session's messages go. The session prints nothing itself. */
#pragma once

#include "host/base/warnings.h"

/* None is NULL. They may be called from any thread. */
struct message_sinks {
	const struct warnings *warnings;
	const struct warnings *notices; /* Shown as they are, without the word "warning". */
	const struct warnings *progress; /* What a recording is busy with. */
};

extern const struct warnings warnings_to_nowhere;
