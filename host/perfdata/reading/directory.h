/*
 * A recording that is a directory, as from perf record --threads or --kcore. Its file "data" is an ordinary
 * recording. With --threads that has no samples: each writing thread left bare records in a file "data.N".
 */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>

/* The file that has the header: @path itself, unless that is a directory. The caller frees it. */
char *directory_header_path(const char *path);

/* The directory that the recording at @path is, or whose "data" it is. Or NULL. The caller frees it. */
char *directory_of_recording(const char *path);

/* The copy of /proc/@name that --kcore saved with the recording at @path, or NULL. The caller frees it. */
char *directory_kernel_file(const char *path, const char *name);

/* The names of the files "data.N" in @directory, by their numbers. The array owns them. */
struct error *directory_list_parts(const char *directory, GPtrArray **ret);
