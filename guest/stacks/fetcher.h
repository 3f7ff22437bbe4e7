/*
 * Finds the binaries of guests' files, on threads of its own: in the --guestmount tree, the guest's page
 * cache, the build-id cache, debuginfod and, last, on the guest's disks. Starting libguestfs would show in
 * the profile, so the disks wait until they are released.
 */
#pragma once

#include "guest/stacks/guest_file.h"
#include "host/machine/sources.h"

struct fetcher;

struct fetcher *fetcher_create(const struct symbol_sources *sources);
void fetcher_destroy(struct fetcher *fetcher); /* It must be idle. */

void fetcher_request(struct fetcher *fetcher, struct guest_file *file, const struct linux_view *view);
void fetcher_release_disks(struct fetcher *fetcher);

/* A file whose search has ended, or NULL. */
struct guest_file *fetcher_take(struct fetcher *fetcher);
bool fetcher_is_idle(const struct fetcher *fetcher);
