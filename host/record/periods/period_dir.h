/*
 * The directory that an endless recording fills. A period is written as a draft, and gets its name,
 * kvmprof-HOST-TIME and an ending, when it is whole. Nothing else in the directory is touched, but for
 * the file that has the periods' order.
 */
#pragma once

#include "host/base/draft.h"

#include <stdint.h>

#define PERIOD_TIME_PATTERN "[0-9]{8}T[0-9]{6}Z"

struct period_dir {
	int fd;
	int lock_fd; /* Its flock() keeps a second run out of the directory. */
	const char *path, *ending; /* Borrowed. */
	char *prefix;
	uint64_t keep; /* 0 for all. */
	bool leaves_lock; /* This is a forked process's copy, which takes no lock. */
};

/* Makes the directory if need be, and clears up after earlier runs. @dir is to be deinitialised whatever
 * happens. */
struct error *period_dir_init(struct period_dir *dir, const char *path, const char *ending, uint64_t keep);
void period_dir_deinit(struct period_dir *dir);

/* Moves to the directory that now has the path, if that is another, and makes one if there is none. */
struct error *period_dir_follow(struct period_dir *dir);

/* Closes the lock in a forked process, which may outlive the run and must not keep the next one out. */
void period_dir_leave_lock(struct period_dir *dir);

/* @draft is to be deinitialised whatever happens. */
struct error *period_dir_draft(const struct period_dir *dir, struct draft *draft);

/*
 * Names @draft for the time of day at @start_ns, and once it is on disk removes the oldest periods. The
 * caller frees the path.
 */
struct error *period_dir_publish(const struct period_dir *dir, struct draft *draft, uint64_t start_ns,
				 char **ret_path);
