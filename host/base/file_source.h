/*
 * A machine's files, wherever they are kept. Paths are the machine's own, and no path or link leads out of
 * its root. The methods may be called from several threads.
 */
#pragma once

#include "host/base/error.h"

struct file_source {
	const struct file_source_methods *methods;
	char *label; /* What stands before a path in a message. */
	gboolean is_slow; /* Any use may start a VM, so other sources are asked first. */
};

struct file_source_methods {
	/* Opens a regular file for reading. */
	struct error *(*open)(const struct file_source *source, const char *path, int *ret);
	/* The names in a directory, sorted. A link to a directory is refused with ELOOP or ENOTDIR. */
	struct error *(*list)(const struct file_source *source, const char *path, GPtrArray **ret);
	/* A source whose root is the directory @name in this one's. */
	struct error *(*enter)(const struct file_source *source, const char *name, struct file_source **ret);
	void (*destroy)(struct file_source *source);
};

void file_source_destroy(struct file_source *source); /* Accepts NULL. */
DEFINE_RELEASE(file_source)

/* A whole file of at most @limit bytes, with a NUL behind it. */
struct error *file_source_read(const struct file_source *source, const char *path, size_t limit,
			       GBytes **ret);
