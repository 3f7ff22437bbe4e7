/* Where a layer says what the user should know without failing. The command line decides how it is shown. */
#pragma once

#include "host/base/error.h"

struct warnings {
	void (*emit)(void *context, const char *message);
	void *context;
};

void warnings_add(const struct warnings *warnings, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Turns @err, if there is one, into a warning, and destroys it. Returns whether there was one. */
gboolean warnings_take(const struct warnings *warnings, struct error *err);
