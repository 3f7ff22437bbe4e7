#include "host/machine/guest_tasks.h"

#include "host/base/text.h"
#include "host/machine/container_id.h"
#include "host/perfdata/chain.h"

#define IDLE_NAME "[idle]"

struct file_map {
	struct mapping mapping;
	struct task_file *file;
};

struct guest_space {
	GArray *unplaced; /* struct file_map */
	struct addr_space maps;
	uint64_t noted; /* Maps, placed or not. */
};

static void space_destroy(void *pointer)
{
	struct guest_space *space = pointer;

	g_array_unref(space->unplaced);
	addr_space_clear(&space->maps);
	g_free(space);
}

void guest_tasks_init(struct guest_tasks *tasks, GStringChunk *strings)
{
	*tasks = (struct guest_tasks){
		.strings = strings,
		.tasks = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.spaces = g_hash_table_new_full(NULL, NULL, NULL, space_destroy),
		.later_chains = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	task_files_init(&tasks->files, strings);
}

void guest_tasks_deinit(struct guest_tasks *tasks)
{
	g_hash_table_unref(tasks->tasks);
	g_hash_table_unref(tasks->spaces);
	task_files_deinit(&tasks->files);
	g_hash_table_unref(tasks->later_chains);
}

static struct guest_space *space_for(struct guest_tasks *tasks, uint32_t number)
{
	struct guest_space *space = g_hash_table_lookup(tasks->spaces, GUINT_TO_POINTER(number));

	if (!space) {
		space = g_new0(struct guest_space, 1);
		space->unplaced = g_array_new(FALSE, FALSE, sizeof(struct file_map));
		g_hash_table_insert(tasks->spaces, GUINT_TO_POINTER(number), space);
	}
	return space;
}

static const char *intern_if_any(struct guest_tasks *tasks, const char *text)
{
	return text && *text ? text_intern(tasks->strings, text) : NULL;
}

static bool apply_task(struct guest_tasks *tasks, const struct note *note)
{
	struct task_note noted;

	if (!task_note_decode(note, &noted))
		return false;
	/* Only the idle task has pid 0. Any other task with it comes from a failed read of guest memory. */
	bool is_real = noted.pid || g_str_has_prefix(noted.comm, "swapper");
	if (!is_real || !noted.number || guest_tasks_find(tasks, noted.number))
		return true;
	g_autofree char *container = container_id_in(noted.cgroup);
	struct guest_task task = { .number = noted.number,
				   .vm = note->pid,
				   .pid = noted.pid,
				   .tid = noted.tid,
				   .comm = text_intern(tasks->strings, noted.pid ? noted.comm : IDLE_NAME),
				   .exe = intern_if_any(tasks, noted.exe),
				   .cgroup = intern_if_any(tasks, noted.cgroup),
				   .container = intern_if_any(tasks, container),
				   .space = space_for(tasks, noted.space) };
	tasks->has_any = true;
	g_hash_table_insert(tasks->tasks, GUINT_TO_POINTER(task.number), g_memdup2(&task, sizeof(task)));
	return true;
}

static bool apply_map(struct guest_tasks *tasks, const struct note *note)
{
	struct task_map_note noted;

	if (!task_map_note_decode(note, &noted))
		return false;
	struct file_map map = { { noted.start, noted.end, noted.file_off, .executable = true },
				task_files_get(&tasks->files, noted.file) };
	if (noted.start >= noted.end)
		return true;
	struct guest_space *space = space_for(tasks, noted.space);
	g_array_append_val(space->unplaced, map);
	space->noted++;
	return true;
}

static bool apply_chains(struct guest_tasks *tasks, const struct note *note)
{
	struct cursor chains = note_payload(note);

	for (struct numbered_chain chain; numbered_chain_next(&chains, &chain);)
		g_hash_table_insert(tasks->later_chains, GSIZE_TO_POINTER(chain.number),
				    g_memdup2(&chain.words, sizeof(chain.words)));
	return !chains.overrun;
}

bool guest_tasks_apply(struct guest_tasks *tasks, const struct note *note)
{
	switch (note->kind) {
	case NOTE_TASK:
		return apply_task(tasks, note);
	case NOTE_TASK_MAP:
		return apply_map(tasks, note);
	case NOTE_CHAINS:
		return apply_chains(tasks, note);
	default:
		return task_files_apply(&tasks->files, note);
	}
}

const struct guest_task *guest_tasks_find(const struct guest_tasks *tasks, uint64_t number)
{
	return number && number <= UINT32_MAX ? g_hash_table_lookup(tasks->tasks, GUINT_TO_POINTER(number))
					      : NULL;
}

/* Adopted tasks are numbered down from UINT32_MAX, away from the notes' numbers, which count up from 1. */
const struct guest_task *guest_tasks_adopt(struct guest_tasks *tasks, struct thread *thread)
{
	const struct guest_task *known = thread->as_task;
	struct guest_task task = { .pid = thread->process->pid,
				   .tid = thread->tid,
				   .comm = thread->comm,
				   .process = thread->process };

	if (known && known->process == task.process && (known->comm == task.comm || !task.tid))
		return known;
	if (!task.tid)
		task.comm = text_intern(tasks->strings, IDLE_NAME);
	do
		task.number = UINT32_MAX - tasks->adopted++;
	while (guest_tasks_find(tasks, task.number));
	thread->as_task = g_memdup2(&task, sizeof(task));
	tasks->has_any = true;
	g_hash_table_insert(tasks->tasks, GUINT_TO_POINTER(task.number), (void *)thread->as_task);
	return thread->as_task;
}

const struct cursor *guest_tasks_later_chain(const struct guest_tasks *tasks, uint64_t number)
{
	return g_hash_table_lookup(tasks->later_chains, GSIZE_TO_POINTER(number));
}

uint64_t guest_tasks_leaf(const struct guest_tasks *tasks, const struct cursor *chain, uint64_t ip)
{
	struct cursor words = cursor_rest(chain);
	uint64_t marker = cursor_u64(&words);

	if ((marker != PERF_CONTEXT_GUEST_USER && marker != PERF_CONTEXT_USER) || cursor_u64(&words) != ip)
		return ip;
	uint64_t next = cursor_u64(&words);
	const struct cursor *later =
		next == CONTEXT_LATER ? guest_tasks_later_chain(tasks, cursor_u64(&words)) : NULL;
	next = later ? cursor_peek_u64(later, 0, 0) : next;
	return address_is_of_runtime(next) ? next : ip;
}

G_GNUC_NO_INLINE static void place_maps(const struct guest_task *task, struct dsos *dsos,
					const struct machine *guest)
{
	struct guest_space *space = task->space;

	for (size_t i = 0; i < space->unplaced->len; i++) {
		struct file_map *map = &g_array_index(space->unplaced, struct file_map, i);
		struct map_record record = { .pid = task->pid,
					     .start = map->mapping.start,
					     .size = map->mapping.end - map->mapping.start,
					     .file_off = map->mapping.file_off,
					     .generation = map->file->number,
					     .build_id = map->file->build_id,
					     .executable = true,
					     .path = map->file->path };
		struct dso *dso = dsos_add(dsos, guest, &record);
		struct mapping mapping = dso_mapping(dso, &record);
		task_file_add_dso(map->file, dso);
		addr_space_insert(&space->maps, &mapping);
	}
	g_array_set_size(space->unplaced, 0);
}

struct addr_space *guest_task_space(const struct guest_task *task, struct dsos *dsos,
				    const struct machine *guest)
{
	if (!task->space)
		return &task->process->space;
	if (task->space->unplaced->len)
		place_maps(task, dsos, guest);
	return &task->space->maps;
}

uint64_t guest_task_map_changes(const struct guest_task *task)
{
	return task->space ? task->space->noted : task->process->space.changes;
}
