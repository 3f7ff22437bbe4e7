/* What a recording's notes say of the files that guests' tasks run. It points into those notes. */
#pragma once

#include "host/machine/dso.h"
#include "host/perfdata/notes/task_notes.h"

struct task_file {
	uint32_t number;
	const char *path, *unresolved_reason;
	struct build_id build_id;
	uint64_t bias;
	GArray *functions; /* struct task_function */
	GHashTable *lines, *code; /* The bytes of each struct task_entry, by file offset. */
	GSList *dsos; /* Those that were made of it. */
	bool has_news; /* For them. */
};

struct task_files {
	GStringChunk *strings; /* Borrowed. */
	GHashTable *by_number;
};

void task_files_init(struct task_files *files, GStringChunk *strings);
void task_files_deinit(struct task_files *files);

/* It is added if no note has described it yet. */
struct task_file *task_files_get(struct task_files *files, uint32_t number);
/* False if the note is damaged. Notes that are not about a task's file are ignored. */
bool task_files_apply(struct task_files *files, const struct note *note);

void task_file_add_dso(struct task_file *file, struct dso *dso);
/* Gives the dsos the names that have come so far. Their earlier tables go. */
void task_files_store_names(struct task_files *files);

/* These are empty where the recording has none. */
struct cursor task_file_lines(const struct dso *dso, uint64_t file_off);
struct cursor task_file_code(const struct dso *dso, uint64_t function_off);
