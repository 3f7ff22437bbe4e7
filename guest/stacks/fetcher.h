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

/* @view may be NULL, if the guest's memory cannot be read. */
void fetcher_request(struct fetcher *fetcher, struct guest_file *file, const struct linux_view *view);
/* A stack of the guest @vm had to wait for a file. The guests with the most such stacks come first. */
void fetcher_count_stack(struct fetcher *fetcher, int32_t vm);
/*
 * Once no other search is under way, reads one guest's disks for the files that wait for them. Call it again
 * when those files have been used: the appliance stays until then, for the files that they lead to.
 */
void fetcher_release_disks(struct fetcher *fetcher);

/* A file whose search has ended, or NULL. */
struct guest_file *fetcher_take(struct fetcher *fetcher);
bool fetcher_is_idle(const struct fetcher *fetcher);
