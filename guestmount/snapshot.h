/* A few of a guest's files, held in memory. */
#pragma once

#include "host/base/file_source.h"

struct file_source *snapshot_create(const char *label);

/* Takes @content over. */
void snapshot_add(struct file_source *snapshot, const char *path, GBytes *content);

/* Writes the files under @directory, which it makes for this user alone.
 * It follows no link below its parent. */
struct error *snapshot_write(const struct file_source *snapshot, const char *directory);
