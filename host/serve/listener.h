/* What `kvmprof serve` opens before it starts. */
#pragma once

#include "host/base/error.h"

/* @address is HOST:PORT or [IPv6]:PORT. *@ret_name is the same as it was bound, and the caller frees it. */
struct error *listener_open(const char *address, int *ret_fd, char **ret_name);

/* The one word in the file at @path. The caller frees it. */
struct error *token_read(const char *path, char **ret);
