/*
 * The tasks inside guests, with their maps and files, as a recording's notes describe them. Each has a number
 * that is its own throughout the recording, and none changes: a task that execs or unmaps code is a new one.
 */
#pragma once

#include "host/machine/addr_space.h"
#include "host/machine/dso.h"
#include "host/machine/threads.h"
#include "host/perfdata/notes/note.h"

struct guest_task {
	uint32_t number;
	int32_t vm; /* Its hypervisor's pid, if a note describes it. */
	int32_t pid, tid; /* In the guest's outermost pid namespace. */
	const char *comm; /* Printable. */
	struct guest_space *space; /* Or else, for a thread that injected records describe: */
	struct process *process;
};

struct guest_tasks {
	GStringChunk *strings; /* Borrowed. */
	GHashTable *tasks, *spaces, *files; /* By number. */
	GHashTable *later_chains; /* Cursors into notes, by number. */
	uint32_t adopted;
};

void guest_tasks_init(struct guest_tasks *tasks, GStringChunk *strings);
void guest_tasks_deinit(struct guest_tasks *tasks);

/* Leaves @cur overrun if the note is damaged. */
void guest_tasks_apply(struct guest_tasks *tasks, const struct note *note, struct cursor *cur);

/* These two return NULL for a number that no note has described. */
const struct guest_task *guest_tasks_find(const struct guest_tasks *tasks, uint64_t number);
const struct cursor *guest_tasks_later_chain(const struct guest_tasks *tasks, uint64_t number);

/* The task that stands for a guest's own @thread as it is now. */
const struct guest_task *guest_tasks_adopt(struct guest_tasks *tasks, struct thread *thread);

/* The task's files become dsos of @guest when this is first asked. */
struct addr_space *guest_task_space(const struct guest_task *task, struct dsos *dsos,
				    const struct machine *guest);

/* The notes, for the recorder. Whoever receives one owns it. Space 0 has no maps. */
struct note *guest_note_task(int32_t vm, uint32_t number, int32_t pid, int32_t tid, const char *comm,
			     uint32_t space);
/* The mapping's dso is the number of a file. */
struct note *guest_note_map(int32_t vm, uint32_t space, const struct mapping *map);
struct note *guest_note_file(int32_t vm, uint32_t number, const char *path, const struct build_id *id);
/* Functions are then appended with guest_note_put_function(). A later note adds to an earlier one. */
struct note *guest_note_names(int32_t vm, uint32_t file, uint64_t bias, const char *unresolved_reason);
void guest_note_put_function(struct note *names, uint64_t file_off, uint64_t size, const char *name);
/* Appends to a NOTE_CHAINS. */
void guest_note_put_chain(struct note *chains, uint64_t number, const uint64_t *words, size_t count);
