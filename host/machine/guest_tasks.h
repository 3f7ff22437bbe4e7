/*
 * The tasks inside guests, with their maps and files, as a recording's notes describe them. Each has a number
 * that is its own throughout the recording, and none changes: a task that execs or unmaps code is a new one.
 */
#pragma once

#include "host/machine/addr_space.h"
#include "host/machine/task_files.h"
#include "host/machine/threads.h"

struct guest_task {
	uint32_t number;
	int32_t vm; /* Its hypervisor's pid, if a note describes it. */
	int32_t pid, tid; /* In the guest's outermost pid namespace. */
	const char *comm; /* Printable, like the next. */
	const char *exe, *cgroup, *container; /* NULL where it has none, or that is not known. */
	struct guest_space *space; /* NULL for a thread that injected records describe, which has @process. */
	struct process *process;
};

struct guest_tasks {
	GStringChunk *strings; /* Borrowed. */
	GHashTable *tasks, *spaces; /* By number. */
	struct task_files files;
	GHashTable *later_chains; /* Cursors into notes, by number. */
	uint32_t adopted;
	bool has_any;
};

void guest_tasks_init(struct guest_tasks *tasks, GStringChunk *strings);
void guest_tasks_deinit(struct guest_tasks *tasks);

/* False if the note is damaged. Notes of other kinds than those of task_notes.h are ignored. */
bool guest_tasks_apply(struct guest_tasks *tasks, const struct note *note);

/* These two return NULL for a number that no note has described. */
const struct guest_task *guest_tasks_find(const struct guest_tasks *tasks, uint64_t number);
const struct cursor *guest_tasks_later_chain(const struct guest_tasks *tasks, uint64_t number);

/* The address that a task's sample at @ip counts for: that, or the runtime's frame which stands for it. */
uint64_t guest_tasks_leaf(const struct guest_tasks *tasks, const struct cursor *chain, uint64_t ip);

/* The task for a guest's own @thread, from perf inject, as that thread is now. */
const struct guest_task *guest_tasks_adopt(struct guest_tasks *tasks, struct thread *thread);

/* The task's files become dsos of @guest when this is first asked. */
struct addr_space *guest_task_space(const struct guest_task *task, struct dsos *dsos,
				    const struct machine *guest);
/* It grows with each change to the task's maps. */
uint64_t guest_task_map_changes(const struct guest_task *task);

/* The note for one map of address space number @space. The mapping's dso is the number of a file. */
static inline struct note *guest_note_map(int32_t vm, uint32_t space, const struct mapping *map)
{
	return task_map_note_encode(
		vm, &(struct task_map_note){ space, map->dso, map->start, map->end, map->file_off });
}
