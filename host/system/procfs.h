/* What /proc and /sys say about the host's processes and CPUs. A process that is gone yields nothing. */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* The whole of a small file, or NULL. The caller frees it. */
char *procfs_read(size_t *ret_size, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Arrays of int32_t, ascending. */
GArray *procfs_processes(void);
GArray *procfs_threads(int32_t pid);
GArray *procfs_online_cpus(void);

size_t procfs_count_own_fds(void);

/* The thread's name, or NULL. The caller frees it. */
char *procfs_comm(int32_t tid);
/* The last number on a line of the thread's status file, such as "Tgid", or -1. */
int32_t procfs_status_number(int32_t tid, const char *field);

/* When the process began, in clock ticks since the boot; or 0. */
uint64_t procfs_start_ticks(int32_t pid);

struct procfs_map {
	uint64_t start, size, file_off, inode;
	uint32_t major, minor;
	bool writable, executable;
	const char *path; /* "" for anonymous memory. */
};

/* Steps through the text of a maps file, which it cuts up. *@rest may be NULL. */
bool procfs_next_map(char **rest, struct procfs_map *ret);

/* Appends the numbers in a list such as "0,2-5" to an array of int32_t. */
struct error *number_list_parse(const char *text, GArray *numbers);
bool number_list_has(const GArray *numbers, int32_t number);
