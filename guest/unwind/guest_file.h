/* A file that a guest's process runs code from. */
#pragma once

#include "guest/linux/open_files.h"
#include "host/stacks/unwind.h"

struct guest_file {
	/* These never change. */
	uint32_t number;
	int32_t vm;
	char *path;
	GPtrArray *disk_paths;
	struct build_id build_id; /* As the guest's memory has it. */
	struct open_file identity;
	bool is_vdso;

	enum {
		FILE_UNUSED,
		FILE_SOUGHT, /* The binary resolver has it, and alone may touch @binary and
				@unresolved_reason. */
		FILE_SETTLED,
	} state;
	struct binary *binary; /* Or NULL. */
	char *unresolved_reason; /* Why some or all of its code has no names. */

	GArray *waiting; /* The places in the backlog of the stacks that need it. */
	GHashTable *stored; /* How much of each function the recording has, by its start. */
	struct note *names; /* What it does not have yet, or NULL. */
};

struct guest_file *guest_file_create(uint32_t number, int32_t vm, const char *path);
void guest_file_destroy(struct guest_file *file);

/* For a settled file. The function there joins @file->names if the recording lacks it. */
struct code_place guest_file_visit(struct guest_file *file, uint64_t file_off);
