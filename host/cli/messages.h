/* All that goes to stderr. Whatever bytes a message holds, it is shown as text. */
#pragma once

#include "host/session/message_sinks.h"

#define MESSAGE_PREFIX "kvmprof: "

enum {
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
};

void message_print(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints and destroys @err, and returns the exit status for it: 0 for NULL. */
int message_failure(struct error *err);

extern const struct warnings warnings_to_stderr;
extern const struct warnings notices_to_stderr; /* Without the word "warning". */
extern const struct warnings notices_to_terminal; /* Only if stderr is one. */
extern const struct message_sinks messages_to_stderr; /* The three above, for a session. */
