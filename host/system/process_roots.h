/* The files of the host's processes that have a mount namespace or a root of their own. Thread-safe. */
#pragma once

#include "host/base/file_source.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_root {
	const struct file_source
		*files; /* NULL if the process sees what we see. It lives as long as the set. */
	int32_t inner_pid; /* In its own PID namespace. */
	uid_t owner;
};

struct process_roots;

struct process_roots *process_roots_create(void);
void process_roots_destroy(struct process_roots *roots); /* Accepts NULL. */

/* Keeps the mounts and the deleted programs of @pid alive, so that they can be read after it has ended. */
void process_roots_add(struct process_roots *roots, int32_t pid);

/*
 * Finds a process that was added, or one that runs now. Pids are reused, so the latter must have the
 * printable name @comm, unless that is NULL, and the inode @mount_namespace, unless that is 0.
 */
bool process_roots_find(struct process_roots *roots, int32_t pid, const char *comm, uint64_t mount_namespace,
			struct process_root *ret);

/* See mapped_files_open(). */
int process_roots_open_mapped(struct process_roots *roots, int32_t pid, const char *path);
