/* The cgroup that a Linux guest's task is in. */
#pragma once

#include "guest/linux/reader.h"

/*
 * Its path in the unified hierarchy or, if it is at the root there, its longest in one of version 1. NULL if
 * the task's struct css_set has been freed since the capture. The caller frees it.
 */
char *cgroups_read_path(struct linux_reader *reader, const struct capture_task *task);
