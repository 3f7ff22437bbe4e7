/* The programs and libraries that the host's processes map, even those that have left their paths. */
#pragma once

#include <stdint.h>

struct mapped_files;

struct mapped_files *mapped_files_create(void);
void mapped_files_destroy(struct mapped_files *files);

/* Keeps open the deleted files that @pid maps, so that they can be read after it has ended. */
void mapped_files_hold_deleted(struct mapped_files *files, int32_t pid);
/* A descriptor of what @pid maps or mapped as @path, or -1. The caller must check that it is the right build.
 */
int mapped_files_open(const struct mapped_files *files, int32_t pid, const char *path);
