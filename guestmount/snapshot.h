/* A few of a guest's files, held in memory. */
#pragma once

#include "host/base/file_source.h"

/* What perf kvm reads of a guest, kallsyms first. It ends with NULL. */
extern const char *const snapshot_kernel_files[];

struct file_source *snapshot_create(const char *label);

/* Takes @content over. */
void snapshot_add(struct file_source *snapshot, const char *path, GBytes *content);

/* Borrowed, or NULL. Unlike opening the file, this needs no system call. */
GBytes *snapshot_get(const struct file_source *snapshot, const char *path);

/* Writes the files under @directory, which it makes for this user alone.
 * It follows no link below its parent. */
struct error *snapshot_write(const struct file_source *snapshot, const char *directory);
