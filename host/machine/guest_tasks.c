#include "host/machine/guest_tasks.h"

#include "host/base/bytes.h"
#include "host/base/text.h"

#define IDLE_NAME "[idle]"

struct function {
	uint64_t start, size;
	const char *name;
};

struct guest_file {
	uint32_t number;
	const char *path, *unresolved_reason;
	struct build_id build_id;
	uint64_t bias;
	GArray *functions;
};

struct file_map {
	struct mapping mapping;
	struct guest_file *file;
};

struct guest_space {
	GArray *unplaced; /* struct file_map */
	struct addr_space maps;
};

static void file_destroy(void *pointer)
{
	g_array_unref(((struct guest_file *)pointer)->functions);
	g_free(pointer);
}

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
		.files = g_hash_table_new_full(NULL, NULL, NULL, file_destroy),
		.later_chains = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
}

void guest_tasks_deinit(struct guest_tasks *tasks)
{
	g_hash_table_unref(tasks->tasks);
	g_hash_table_unref(tasks->spaces);
	g_hash_table_unref(tasks->files);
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

static struct guest_file *file_for(struct guest_tasks *tasks, uint32_t number)
{
	struct guest_file *file = g_hash_table_lookup(tasks->files, GUINT_TO_POINTER(number));

	if (!file) {
		file = g_new(struct guest_file, 1);
		*file = (struct guest_file){ number, "[unknown]",
					     .functions =
						     g_array_new(FALSE, FALSE, sizeof(struct function)) };
		g_hash_table_insert(tasks->files, GUINT_TO_POINTER(number), file);
	}
	return file;
}

struct note *guest_note_task(int32_t vm, uint32_t number, int32_t pid, int32_t tid, const char *comm,
			     uint32_t space)
{
	struct note *note = note_create(NOTE_TASK, vm, 0);

	bytes_put(note->payload, (uint32_t[]){ number, (uint32_t)pid, (uint32_t)tid, space }, 16);
	bytes_put_string(note->payload, comm);
	return note;
}

static void apply_task(struct guest_tasks *tasks, int32_t vm, struct cursor *cur)
{
	struct guest_task task = { .number = cursor_u32(cur), .vm = vm };

	task.pid = (int32_t)cursor_u32(cur);
	task.tid = (int32_t)cursor_u32(cur);
	task.space = space_for(tasks, cursor_u32(cur));
	const char *comm = cursor_string(cur);
	task.comm = text_intern(tasks->strings, task.pid ? comm : IDLE_NAME);
	/* Only the idle task has pid 0. Any other is of a read that failed. */
	bool is_real = task.pid || g_str_has_prefix(comm, "swapper");
	if (is_real && task.number && !guest_tasks_find(tasks, task.number))
		g_hash_table_insert(tasks->tasks, GUINT_TO_POINTER(task.number),
				    g_memdup2(&task, sizeof(task)));
}

struct note *guest_note_map(int32_t vm, uint32_t space, const struct mapping *map)
{
	struct note *note = note_create(NOTE_TASK_MAP, vm, 0);

	bytes_put(note->payload, (uint32_t[]){ space, map->dso }, 8);
	bytes_put(note->payload, (uint64_t[]){ map->start, map->end, map->file_off }, 24);
	return note;
}

static void apply_map(struct guest_tasks *tasks, struct cursor *cur)
{
	struct guest_space *space = space_for(tasks, cursor_u32(cur));
	struct file_map map = { .mapping.executable = true, .file = file_for(tasks, cursor_u32(cur)) };

	map.mapping.start = cursor_u64(cur);
	map.mapping.end = cursor_u64(cur);
	map.mapping.file_off = cursor_u64(cur);
	if (!cur->overrun && map.mapping.start < map.mapping.end)
		g_array_append_val(space->unplaced, map);
}

struct note *guest_note_file(int32_t vm, uint32_t number, const char *path, const struct build_id *id)
{
	struct note *note = note_create(NOTE_TASK_FILE, vm, 0);

	bytes_put_u32(note->payload, number);
	bytes_put_string(note->payload, path);
	bytes_put_u8(note->payload, id->size);
	bytes_put(note->payload, id->bytes, id->size);
	return note;
}

static void apply_file(struct guest_tasks *tasks, struct cursor *cur)
{
	struct guest_file *file = file_for(tasks, cursor_u32(cur));

	file->path = g_string_chunk_insert_const(tasks->strings, cursor_string(cur));
	uint8_t size = cursor_u8(cur);
	file->build_id = build_id_make(cursor_take(cur, size), size);
}

struct note *guest_note_names(int32_t vm, uint32_t file, uint64_t bias, const char *unresolved_reason)
{
	struct note *note = note_create(NOTE_TASK_NAMES, vm, 0);

	bytes_put_u32(note->payload, file);
	bytes_put_u64(note->payload, bias);
	bytes_put_string(note->payload, unresolved_reason);
	return note;
}

void guest_note_put_function(struct note *names, uint64_t file_off, uint64_t size, const char *name)
{
	bytes_put_varint(names->payload, file_off);
	bytes_put_varint(names->payload, size);
	bytes_put_string(names->payload, name);
}

static void apply_names(struct guest_tasks *tasks, struct cursor *cur)
{
	struct guest_file *file = file_for(tasks, cursor_u32(cur));

	file->bias = cursor_u64(cur);
	file->unresolved_reason = text_intern(tasks->strings, cursor_string(cur));
	while (cursor_left(cur) && !cur->overrun) {
		struct function function = { .start = cursor_varint(cur) };
		function.size = cursor_varint(cur);
		function.name = cursor_string(cur);
		g_array_append_val(file->functions, function);
	}
}

void guest_note_put_chain(struct note *chains, uint64_t number, const uint64_t *words, size_t count)
{
	bytes_put_varint(chains->payload, number);
	bytes_put_varint(chains->payload, count);
	bytes_put(chains->payload, words, count * sizeof(*words));
}

static void apply_chains(struct guest_tasks *tasks, struct cursor *cur)
{
	while (cursor_left(cur) && !cur->overrun) {
		uint64_t number = cursor_varint(cur);
		struct cursor words = cursor_slice(cur, cursor_varint(cur), sizeof(uint64_t));
		g_hash_table_insert(tasks->later_chains, GSIZE_TO_POINTER(number),
				    g_memdup2(&words, sizeof(words)));
	}
}

void guest_tasks_apply(struct guest_tasks *tasks, const struct note *note, struct cursor *cur)
{
	enum note_kind kind = note->kind;

	if (kind == NOTE_TASK)
		apply_task(tasks, note->pid, cur);
	else if (kind == NOTE_TASK_MAP)
		apply_map(tasks, cur);
	else if (kind == NOTE_TASK_FILE)
		apply_file(tasks, cur);
	else if (kind == NOTE_TASK_NAMES)
		apply_names(tasks, cur);
	else if (kind == NOTE_CHAINS)
		apply_chains(tasks, cur);
}

const struct guest_task *guest_tasks_find(const struct guest_tasks *tasks, uint64_t number)
{
	return number && number <= UINT32_MAX ? g_hash_table_lookup(tasks->tasks, GUINT_TO_POINTER(number))
					      : NULL;
}

/* These are numbered from the top, and the notes' from 1. */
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
	g_hash_table_insert(tasks->tasks, GUINT_TO_POINTER(task.number), (void *)thread->as_task);
	return thread->as_task;
}

const struct cursor *guest_tasks_later_chain(const struct guest_tasks *tasks, uint64_t number)
{
	return g_hash_table_lookup(tasks->later_chains, GSIZE_TO_POINTER(number));
}

/* A function is stored again when a later sample lies further into it, so the longest comes last. */
static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->size > b->size) - (a->size < b->size);
}

static void store_functions(struct guest_file *file, struct dso *dso)
{
	dso->stored = (struct stored_file){ symtab_create(), file->bias, file->unresolved_reason };
	g_array_sort(file->functions, compare_functions);
	const struct function *all = (const struct function *)file->functions->data;
	for (size_t i = 0; i < file->functions->len; i++) {
		if (i + 1 == file->functions->len || all[i + 1].start != all[i].start)
			symtab_append(dso->stored.symbols, all[i].start, all[i].start + all[i].size,
				      all[i].name);
	}
}

struct addr_space *guest_task_space(const struct guest_task *task, struct dsos *dsos,
				    const struct machine *guest)
{
	struct guest_space *space = task->space;

	if (!space)
		return &task->process->space;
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
		if (dso->kind != DSO_JIT && map->file->unresolved_reason && !dso->stored.symbols)
			store_functions(map->file, dso);
		addr_space_insert(&space->maps, &mapping);
	}
	if (space->unplaced->len)
		g_array_set_size(space->unplaced, 0);
	return &space->maps;
}
