/* The files that the processes of one boot of a Linux guest map, and the way to their bytes in its memory. */
#pragma once

#include "guest/linux/process_maps.h"
#include "guest/unwind/guest_file.h"
#include "guest/worker/guest.h"
#include "host/base/intern.h"

/* The words of an address space's key. */
enum {
	KEY_MM,
	KEY_MM_ID,
	KEY_TASK, /* The one that was captured last. */
};

struct code_files {
	struct guest *guest; /* Borrowed, like the next. */
	struct linux_reader *reader;
	struct file_cache page_cache;
	GHashTable *by_key;
	struct intern inodes;
};

/* @files must not move. */
void code_files_init(struct code_files *files, struct guest *guest, struct linux_reader *reader);
void code_files_deinit(struct code_files *files);

/* A new one gets its note. NULL if it cannot be read. */
struct guest_file *code_files_find(struct code_files *files, const struct code_area *area);
