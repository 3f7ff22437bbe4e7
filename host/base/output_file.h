/*
 * The file of a report's -o. It has mode 0600, belongs to sudo's caller, and replaces an earlier one only
 * when it is whole. A device, a pipe or a descriptor such as /dev/stdout is written as it is.
 */
#pragma once

#include "host/base/draft.h"

#include <stdio.h>

/* Must be zeroed before output_file_open(). */
struct output_file {
	FILE *stream;
	const char *path; /* Borrowed. */
	char *name; /* In @dir_fd. NULL for a device, pipe or descriptor, which has no draft. */
	int dir_fd;
	struct draft draft;
};

struct error *output_file_open(struct output_file *file, const char *path, FILE **ret);
/* Closes the stream, and fails if any write to it did. */
struct error *output_file_commit(struct output_file *file);
/* Discards what has not been committed. */
void output_file_deinit(struct output_file *file);
