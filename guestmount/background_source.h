/* A guest's disks for a live view, which cannot wait: a file fails with EAGAIN while a thread fetches it. */
#pragma once

#include "host/base/file_source.h"

#include <stdint.h>

/* Takes @disks over. Its appliance lasts as long as a source does, so @reopen makes one for each batch of
 * files. */
struct file_source *background_source_create(struct file_source *disks,
					     struct file_source *(*reopen)(void *context, int32_t pid),
					     void *context, int32_t pid);
