/*
 * The analysis of one VM: all that parses what the guest controls. It is single-threaded, and a function of
 * the answers on its link alone.
 */
#pragma once

#include "guest/worker/link.h"

/* Works until the link has gone. @spool_fd is an empty file, or -1. */
void worker_run(struct link *link, int spool_fd);

/* The process that "kvmprof WORKER_FLAG" is. It confines itself first, and does not return. */
G_GNUC_NORETURN void worker_main(void);
