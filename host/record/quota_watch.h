/*
 * Follows the CPU quotas of hypervisors' threads, since the kernel has no event for throttling. A thread of
 * its own notes which cgroups with a quota each is in, and their throttling counters. Every function accepts
 * NULL for the watch.
 */
#pragma once

#include "host/base/scoped.h"

#include <stdint.h>

struct quota_watch;

struct quota_watch *quota_watch_create(void);
void quota_watch_destroy(struct quota_watch *watch);

/* Watches all threads of @pid from @time_ns on. It is quick for a @tid that it has been given before. */
void quota_watch_add(struct quota_watch *watch, int32_t pid, int32_t tid, uint64_t time_ns);

/* Appends the notes so far, encoded. */
void quota_watch_drain(struct quota_watch *watch, GByteArray *records);

/*
 * After the last sample. The counters tell of throttling when it ends, so if there has been any this waits
 * for one more period of the quota, which is a second at most.
 */
void quota_watch_finish(struct quota_watch *watch);
