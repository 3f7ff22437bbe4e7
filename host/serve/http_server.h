/* The HTTP side of `kvmprof serve`: a process of its own, confined as a worker is. */
#pragma once

#include "host/base/error.h"

/* Loads libmicrohttpd, so that its absence shows before anything has started. */
struct error *http_server_check(void);

/*
 * Serves on @listener until the other end of @channel is closed. @token is what profiles need; with NULL
 * there are none. The process must have one thread.
 */
struct error *http_server_run(int listener, int channel, const char *token);
