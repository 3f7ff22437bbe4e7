/*
 * The search for the binary of one guest's file. A copy counts only if it has the build id that the guest has
 * in memory or, with none, the same size and the same bytes in each page that the guest has cached.
 */
#pragma once

#include "guest/unwind/guest_file.h"

struct file_search {
	struct guest_file *file; /* Borrowed. The search sets its binary. */
	GArray *digests; /* Of its cached pages, if it has no build id. Or NULL. */
	bool is_whole; /* All of it was in the guest's memory, even if it is no ELF file. */
	bool has_directory, looked_on_disks;
	struct error *error; /* The most telling so far. */
};

/* Takes @cached over, and makes the digests if they are needed and it has none. */
void file_search_look_in_memory(struct file_search *search, struct cached_content cached,
				const struct search_path *search_path);
void file_search_look_in(struct file_search *search, const struct search_path *search_path);

/*
 * Whether the guest's disks are worth starting libguestfs for. Few guests have debug symbols for their
 * stripped programs, so those are looked for only on disks that the user has given.
 */
bool file_search_needs_disks(const struct file_search *search, bool disks_are_given);

/* Settles the file, with the reason for what has no name, and frees the search's fields. */
void file_search_finish(struct file_search *search);
