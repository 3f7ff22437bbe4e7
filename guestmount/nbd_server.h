/*
 * Serves an open file's bytes over NBD, read-only. That lets a QEMU read an image that it has no right to
 * open, and keeps it from locking one.
 */
#pragma once

#include "host/base/error.h"

#include <stdint.h>

struct nbd_image {
	int fd;
	uint64_t blank_off, blank_size; /* These bytes are served as zeros. */
};

/* Listens at the socket @path, on threads that last as long as the process. */
struct error *nbd_server_start(const char *path, struct nbd_image image);
