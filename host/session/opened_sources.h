/* Opens the files, directories and disks that names may come from, and owns them. */
#pragma once

#include "host/names/sources.h"
#include "host/session/message_sinks.h"
#include "host/symbols/kernel/kernel_files.h"

/* All zero gives the defaults. */
struct source_options {
	struct kernel_paths host, guest;
	const char *guest_elf, *guestmount, *symfs, *cache_path;
	GPtrArray *disks; /* struct disk, or NULL. */
	uint64_t disk_time_ns;
	bool has_disk_time;
	struct disk_budget *disk_budget; /* Of a longer run, or NULL. */
	bool guest_code, guest_debuginfod, verbose;
	bool is_recording; /* A guestmount directory that hangs is given up, so that the recording ends on
			      time. */
};

struct opened_sources {
	struct source_options options; /* A shallow copy. */
	struct symbol_sources sources; /* Borrows what follows. */
	struct file_source *host_root, *cache, *guest_tree;
	struct kernel_symbols *host_kernel, *guest_kernel;
	struct process_roots *process_roots;
	struct disk_budget *own_budget; /* Or NULL. */
	struct disks *disk_reader;
};

struct disk_budget *source_options_create_budget(const struct source_options *options);

/* The build-id cache: @given unless that is NULL, else $PERF_BUILDID_DIR or ~/.debug. The caller frees it. */
char *build_id_cache_path(const char *given);

/*
 * A file that @given names must be good. What @given and @sinks point to is borrowed. @opened must not
 * move, and is to be deinitialised whatever happens.
 */
struct error *opened_sources_init(struct opened_sources *opened, const struct source_options *given,
				  const struct message_sinks *sinks);
/* For a forked process: replaces what it must not share with its parent. */
struct error *opened_sources_unshare(struct opened_sources *opened);
/* Accepts one that is all zero. */
void opened_sources_deinit(struct opened_sources *opened);
