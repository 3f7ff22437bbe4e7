/* The flags that say where names come from, and the sources that they open. */
#pragma once

#include "host/cli/flags/flags.h"
#include "host/names/sources.h"
#include "host/symbols/kernel/kernel_files.h"

struct symbol_flags {
	struct kernel_paths host, guest;
	const char *guestmount, *symfs, *cache_path;
	GPtrArray *disks; /* struct disk, or NULL. */
	uint64_t disk_time_ns;
	bool has_disk_time;
	bool guest_code, guest_debuginfod, verbose;

	/* Set by symbol_flags_open(). */
	struct symbol_sources sources;
	struct file_source *host_root, *cache, *guest_tree;
	struct kernel_symbols *host_kernel, *guest_kernel;
	struct process_roots *process_roots;
	struct disks *disk_reader;
};

extern const struct flag symbol_flag_table[];

/* The build-id cache: @given unless that is NULL, else $PERF_BUILDID_DIR or ~/.debug. The caller frees it. */
char *build_id_cache_path(const char *given);

/* A file that a flag names must be good. */
struct error *symbol_flags_open(struct symbol_flags *flags);
void symbol_flags_deinit(struct symbol_flags *flags);
