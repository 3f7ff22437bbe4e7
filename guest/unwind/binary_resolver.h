/*
 * Finds the binaries of guests' files, on threads of its own: in the --guestmount tree, the guest's page
 * cache, the build-id cache, debuginfod and, last, on the guest's disks. Starting libguestfs would show in
 * the profile, so the disks wait until they are released.
 */
#pragma once

#include "guest/unwind/guest_file.h"
#include "host/names/sources.h"

struct binary_resolver;

struct binary_resolver *binary_resolver_create(const struct symbol_sources *sources);
void binary_resolver_destroy(struct binary_resolver *binary_resolver); /* It must be idle. */

/* @reader may be NULL, if the guest's memory cannot be read. */
void binary_resolver_request(struct binary_resolver *binary_resolver, struct guest_file *file,
			     const struct linux_reader *reader);
/* A stack of the guest @vm had to wait for a file. The guests with the most such stacks come first. */
void binary_resolver_count_stack(struct binary_resolver *binary_resolver, int32_t vm);
/*
 * Once no other search is under way, reads one guest's disks for the files that wait for them. Call it again
 * when those files have been used: the appliance stays until then, for the files that they lead to.
 */
void binary_resolver_release_disks(struct binary_resolver *binary_resolver);

/* A file whose search has ended, or NULL. */
struct guest_file *binary_resolver_take(struct binary_resolver *binary_resolver);
bool binary_resolver_is_idle(const struct binary_resolver *binary_resolver);
