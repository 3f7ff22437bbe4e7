/* A file that a guest's process runs code from. */
#pragma once

#include "host/perfdata/notes/note.h"
#include "host/stacks/unwind.h"

struct guest_file;

enum {
	MAX_CACHED_FILE_SIZE = 256 << 20 /* No larger one is read from a guest's memory. */
};

struct file_status {
	uint64_t size, mtime_sec;
};

/* What a guest's memory has of a file. Each may be NULL. */
struct cached_content {
	GBytes *whole;
	GArray *digests;
};

/* How a guest's system reads a file, or a process that maps it, from the guest's own memory. */
struct file_cache {
	/* All of it, or NULL. */
	GBytes *(*read)(void *context, const struct guest_file *file);
	/* The pages that are there: see page_digests.h. */
	GArray *(*digest)(void *context, const struct guest_file *file);
	/* The memory of the address space that has @key, as it is now. What is absent is zeros, and fails. */
	bool (*read_process)(void *context, const uint64_t *key, uint64_t address, void *buffer, size_t size);
	/* The file in which that process lists the code of its JIT, or NULL. */
	struct guest_file *(*find_perf_map)(void *context, const uint64_t *key);
	/* The first of these fails once the file has gone. The second takes up to 64 pages,
	 * and returns a bit for each that is there. */
	bool (*stat)(void *context, const struct guest_file *file, struct file_status *ret);
	uint64_t (*read_pages)(void *context, const struct guest_file *file, uint64_t first, size_t count,
			       uint8_t *buffer);
	void *context;
};

struct guest_file {
	uint32_t number; /* In notes. */
	char *path;
	GPtrArray *disk_paths;
	struct build_id build_id; /* As the guest's memory has it. */
	uint64_t size;
	uint64_t data_distance, data_size; /* Its writable map, from where its first byte would be mapped. */
	bool is_vdso;
	const struct file_cache *cache; /* NULL once its kernel has gone. */
	void *cache_key; /* Owned: what the system knows it by. */

	enum {
		FILE_UNUSED, /* Its binary has not been looked for, or has been given up to save memory. */
		FILE_IS_BEING_READ,
		FILE_AWAITS_DISKS,
		FILE_SETTLED,
	} state;
	struct binary *binary; /* Or NULL. */
	char *checksum; /* Of a file with no build id, as it was first read from memory. Or NULL. */
	char *unresolved_reason; /* Why some or all of its code has no names. */

	GArray *waiting; /* The offsets in the spool of the stacks that need it. */
	GHashTable *stored; /* How much of each function the recording has, by its start. */
	GHashTable *stored_lines; /* The offsets whose lines it has. */
	struct note *names, *lines; /* What it does not have yet, or NULL. */
};

struct guest_file *guest_file_create(uint32_t number, const char *path);
void guest_file_destroy(struct guest_file *file);

/* These are for a settled file. */
struct code_place guest_file_place(const struct guest_file *file, uint64_t file_off);
/* The function there joins @file->names if the recording lacks it, and so do Go's lines. */
struct code_place guest_file_visit(struct guest_file *file, uint64_t file_off);
