/* Reads a large file from the guest's page cache in steps, between which the worker takes its samples. */
#pragma once

#include "guest/unwind/guest_file.h"

struct file_reading {
	struct guest_file *file; /* Borrowed. */
	uint8_t *bytes;
	uint64_t pages_left;
	struct file_status status;
	bool lacks_pages;
	GArray *digests; /* Of the pages of a file with no build id. */
};

bool file_needs_steps(const struct guest_file *file);

/* @reading starts with only its file. Returns whether there is another step. */
bool file_reading_step(struct file_reading *reading);
void file_reading_deinit(struct file_reading *reading);
/* Leaves @reading empty. It gives nothing if the file has changed, or the steps were not all taken. */
struct cached_content file_reading_finish(struct file_reading *reading);
