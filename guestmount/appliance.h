/* libguestfs's appliance, with a guest's file systems mounted read-only in it. It never runs as root. */
#pragma once

#include "guestmount/disk.h"

#include <stdint.h>

struct appliance;

/* Only to learn whether libguestfs is installed. */
struct error *appliance_load_library(void **ret);

/*
 * Starts an appliance on @layers. It ends at @deadline_ns, when *@cancelled is set, or at Ctrl-C, which it
 * catches while it lives and which sets *@cancelled. Then, or if it breaks, each call fails.
 */
struct error *appliance_create(const GArray *layers, uint64_t deadline_ns, int *cancelled,
			       struct appliance **ret);
/* Returns when the appliance's processes are gone. */
void appliance_destroy(struct appliance *appliance);
DEFINE_RELEASE(appliance)

bool appliance_has_ended(const struct appliance *appliance);

/*
 * Writes a regular file to @fd, or else a directory's names, each with a NUL. Links resolve inside the guest.
 * It fails with ENOENT where the guest has no such thing, and with ENODATA where none was seen but some of
 * its file systems are not mounted.
 */
struct error *appliance_fetch(struct appliance *appliance, const char *path, bool wants_listing, int fd);
