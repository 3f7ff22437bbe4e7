/* Takes from a worker process everything that it does not need for parsing a guest's bytes. */
#pragma once

#include "host/base/error.h"

#include <stdint.h>

enum {
	WORKER_MAX_FILE_SIZE = 1 << 30, /* A write that would pass it fails with EFBIG. */
	WORKER_MAX_FDS = 4096,
};

/*
 * Confines the calling process, which must have one thread, for good. Afterwards it can use the descriptors
 * that it has or receives, and can grow by @memory_limit bytes of address space, mapped files included. Any
 * other system call fails with EPERM. It is killed when the thread that started it ends. After an error it
 * must exit without reading anything.
 */
struct error *worker_confine(uint64_t memory_limit);
/* The same, but it can also accept and answer connections on a socket that it has. */
struct error *server_confine(uint64_t memory_limit);
