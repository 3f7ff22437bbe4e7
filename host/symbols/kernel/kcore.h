/* A running kernel's memory, as /proc/kcore or a copy of it lays it out.
 * It supplies bytes, and never names. */
#pragma once

#include "host/base/file_source.h"

#include <stdint.h>

struct kcore;

/* NULL unless @root has a proc/kcore in which the kernel's image starts at @text_start. */
struct kcore *kcore_create(const struct file_source *root, uint64_t text_start);
void kcore_destroy(struct kcore *kcore); /* Accepts NULL. */

/* Returns how many bytes it could read. Accepts a NULL @kcore. */
size_t kcore_read(const struct kcore *kcore, uint64_t address, void *buffer, size_t size);
