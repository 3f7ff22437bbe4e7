/* The buffer through which the kernel hands over one CPU's records. */
#pragma once

#include "host/base/error.h"

#include <linux/perf_event.h>
#include <stdint.h>

struct ring {
	struct perf_event_mmap_page *control; /* NULL until it is mapped. */
	size_t mapped_size;
	int fd; /* Borrowed: the event that others redirect their output to. */
};

/* @pages is a power of two. */
struct error *ring_init(struct ring *ring, int fd, size_t pages);
void ring_deinit(struct ring *ring);

/* Moves all whole records to the end of @out. */
void ring_drain(const struct ring *ring, GByteArray *out);
