/*
 * The directory that an endless recording fills. A period is written as a draft, and gets its name,
 * kvmprof-HOST-TIME and an ending, when it is whole. Nothing else in the directory is touched.
 */
#pragma once

#include "host/base/error.h"

#include <stdint.h>

struct period_dir {
	int fd;
	int lock_fd; /* It keeps a second run out. */
	const char *path, *ending; /* Borrowed. */
	char *prefix;
	uint64_t keep; /* 0 for all. */
};

struct draft {
	int fd;
	const struct period_dir *dir;
	char *name; /* Only on a file system that has no nameless files. */
};

/* Makes it if need be, and clears up after earlier runs. @dir is to be deinitialised whatever happens. */
struct error *period_dir_init(struct period_dir *dir, const char *path, const char *ending, uint64_t keep);
void period_dir_deinit(struct period_dir *dir);

/* For a forked process, which must not hold the next run up. */
void period_dir_leave_lock(struct period_dir *dir);

/* @draft is to be deinitialised whatever happens. */
struct error *draft_init(struct draft *draft, const struct period_dir *dir);
void draft_deinit(struct draft *draft); /* It may be called twice. */

/* Names it for @start_s, a Unix time, and removes the oldest periods. The caller frees the path. */
struct error *draft_publish(struct draft *draft, int64_t start_s, char **ret_path);
