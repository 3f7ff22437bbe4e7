/*
 * Follows the counters of domains' disks. A thread of its own asks libvirt, and is abandoned if that hangs. A
 * VM that libvirt does not know gets no notes.
 */
#pragma once

#include "host/stacks/guest_source.h"
#include "host/system/hypervisors.h"

struct disk_watch;

/* @uri may be NULL. */
struct disk_watch *disk_watch_create(const char *uri);
void disk_watch_destroy(struct disk_watch *watch);

void disk_watch_add(struct disk_watch *watch, int32_t pid, const struct vm_identity *identity);
/* Readings are taken from the start, and a last one at the end. */
void disk_watch_set_running(struct disk_watch *watch, bool running);
void disk_watch_collect(struct disk_watch *watch, const struct guest_sink *sink);
/* Whether the last reading is collected, or is no longer waited for. */
bool disk_watch_is_done(struct disk_watch *watch);
