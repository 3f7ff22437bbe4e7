/* `kvmprof serve`: a live session, whose metrics and profiles go to an HTTP server in another process. */
#pragma once

#include "host/session/live.h"

struct serve_options {
	const char *address, *token_path; /* The second may be NULL. */
	struct live_options live;
};

/* Until a signal comes, or its target ends. The caller must have one thread. */
struct error *serve_run(const struct serve_options *options);
