/* Finds the /tmp/perf-PID.map of a Linux guest's process among the guest's cached directory entries. */
#pragma once

#include "guest/linux/files/open_files.h"

/* The path is the one that the task has for it, and the caller frees it. NULL if there is no such file, or it
 * may be another process's. */
char *perf_maps_find(struct linux_reader *reader, uint64_t task_gva, struct open_file *ret);
