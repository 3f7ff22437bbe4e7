/*
 * Finds the binaries of a guest's files: in its page cache, its --guestmount directory, the build-id cache,
 * debuginfod, the host's own files and, last, on its disks. Starting libguestfs would show in the profile, so
 * the files that need the disks wait.
 */
#pragma once

#include "guest/unwind/guest_file.h"
#include "guest/worker/guest.h"

struct binary_resolver;

struct binary_resolver *binary_resolver_create(struct guest *guest);
void binary_resolver_destroy(struct binary_resolver *resolver);

/* Leaves an unused file settled, being read or waiting for the disks. */
void binary_resolver_search(struct binary_resolver *resolver, struct guest_file *file);
bool binary_resolver_is_reading(const struct binary_resolver *resolver);
/* Takes one step while it is. Returns the file if that was its last, as it always is without @has_time. */
struct guest_file *binary_resolver_read_on(struct binary_resolver *resolver, bool has_time);
/* Settles the waiting file that has the most stacks, and returns it. NULL if none waits. */
struct guest_file *binary_resolver_search_disks(struct binary_resolver *resolver);
/* For a live view: settles the waiting files that have been fetched, and returns whether there were any. */
bool binary_resolver_take_fetched(struct binary_resolver *resolver);

/*
 * If the binaries that were found take too much memory, gives up those that can be found again, and returns
 * true. Whatever points to them is then stale.
 */
bool binary_resolver_trim(struct binary_resolver *resolver);
