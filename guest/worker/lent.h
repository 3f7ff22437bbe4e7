/* The memory and the files that the recorder lends a worker, behind the usual interfaces. They borrow @link.
 */
#pragma once

#include "guest/memory/ram.h"
#include "guest/worker/link.h"
#include "host/base/file_source.h"

struct ram_source lent_ram(struct link *link);

/* *@ret is NULL if the guest has no such source. It can only open files. */
struct error *lent_files_create(struct link *link, enum file_origin origin, struct file_source **ret);

/* As debuginfod_open(). */
int lent_download(void *link, const struct build_id *id, bool debug);
