/*
 * Guests' files from their disks, read-only, through libguestfs. Its appliance takes many seconds to start,
 * so it starts at the first file that the cache does not have. One runs at a time, and together they run for
 * a limited time. Any thread may call these, and the sources must be destroyed first.
 */
#pragma once

#include "guestmount/disk.h"
#include "guestmount/disk_budget.h"
#include "host/base/file_source.h"
#include "host/base/warnings.h"

#include <stdint.h>

struct disks;

/* @given, an array of struct disk or NULL, stands for the disks of every guest. All are borrowed. */
struct disks *disks_create(GPtrArray *given, struct disk_budget *budget, const struct warnings *notices,
			   const struct warnings *warnings);
void disks_destroy(struct disks *disks); /* Accepts NULL. */

/* Says that the hypervisor @pid may run a libvirt domain, as domain_find_running() takes it.
 * libvirt is asked when a file is wanted. */
void disks_add_domain(struct disks *disks, int32_t pid, const char *uri, const char *name, const char *uuid);

/* The guest's files as they are now, or NULL if nothing is known of its disks. */
struct file_source *disks_open(struct disks *disks, int32_t pid);
/*
 * The same files as they were last fetched, which may be stale: only for those that are checked by build id.
 * It opens no disk. *@ret is NULL if the guest has none, and an error says why they will not be read.
 */
struct error *disks_open_copies(struct disks *disks, int32_t pid, struct file_source **ret);

/* Ends the appliance that is being waited for, and starts no other. Returns false if that was done before. */
bool disks_give_up(struct disks *disks);
