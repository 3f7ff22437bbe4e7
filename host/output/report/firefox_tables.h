/* A track's tables in the Firefox Profiler's format. Each track numbers its own stacks and frames. */
#pragma once

#include "host/analysis/named_stacks.h"

#include <stdio.h>

struct __attribute__((packed, aligned(4))) track_sample {
	uint64_t time_ns; /* From the recording's start. */
	uint32_t node;
};

struct firefox_tables;

/* Borrows @stacks, which must have those of all tracks. */
struct firefox_tables *firefox_tables_create(const struct named_stacks *stacks);
void firefox_tables_destroy(struct firefox_tables *tables);
DEFINE_RELEASE(firefox_tables)

/* Writes the members of one track's object that hold @samples. */
void firefox_tables_write(struct firefox_tables *tables, const struct track_sample *samples, size_t count,
			  FILE *out);
