#include "guest/linux/processes.h"

#include "guest/linux/cgroups.h"
#include "guest/linux/files/open_files.h"
#include "guest/runtimes/runtimes.h"
#include "host/base/clock.h"
#include "host/perfdata/notes/task_notes.h"

enum {
	MAX_PROCESSES = 1 << 14,
	MAX_TASKS = 1 << 20,
	TASK_KEY_WORDS = 6,
	MAX_CODE_MAPS = 1 << 13,
	REST_FACTOR = 20, /* A process that keeps unmapping memory takes a twentieth of the time at most. */
};

struct process_state {
	struct address_space *space;
	char *exe; /* Or NULL. */
	uint64_t mm_gva, changes, exec_vm;
	uint64_t read_ns, rest_until_ns;
};

static void state_destroy(void *pointer)
{
	address_space_destroy(((struct process_state *)pointer)->space);
	g_free(((struct process_state *)pointer)->exe);
	g_free(pointer);
}

void processes_init(struct processes *processes, struct guest *guest, struct linux_reader *reader)
{
	*processes =
		(struct processes){ guest, reader, g_hash_table_new_full(NULL, NULL, NULL, state_destroy) };
	code_files_init(&processes->files, guest, reader);
	intern_init(&processes->tasks, TASK_KEY_WORDS, 1);
}

void processes_deinit(struct processes *processes)
{
	g_hash_table_unref(processes->by_mm);
	code_files_deinit(&processes->files);
	g_free(processes->last_cgroup.path);
	intern_deinit(&processes->tasks);
}

static GArray *read_maps(struct processes *processes, const struct capture_task *task)
{
	struct linux_reader *reader = processes->reader;
	g_autoptr(GArray) areas = g_array_new(FALSE, FALSE, sizeof(struct code_area));
	g_autoptr(GArray) maps = g_array_new(FALSE, FALSE, sizeof(struct code_map));

	if (!process_maps_are_live(reader, task->mm, task->mm_ctx_id) ||
	    !process_maps_read(reader, task->mm, areas))
		return NULL;
	for (size_t i = 0; i < MIN(areas->len, MAX_CODE_MAPS); i++) {
		const struct code_area *area = &g_array_index(areas, struct code_area, i);
		struct code_map map = { area->start, area->end, area->file_off,
					code_files_find(&processes->files, area) };
		if (map.file)
			g_array_append_val(maps, map);
		if (map.file && area->data_end) {
			map.file->data_distance = area->data_start - (area->start - area->file_off);
			map.file->data_size = area->data_end - area->data_start;
		}
	}
	return TAKE(maps);
}

static bool has_map(const struct address_space *space, const struct code_map *map)
{
	const struct code_map *old = address_space_find(space, map->start);

	return old && !memcmp(old, map, sizeof(*map));
}

/* Takes @maps over. */
static void adopt_maps(struct guest *guest, struct process_state *state, GArray *maps)
{
	const struct code_map *all = (const struct code_map *)maps->data;
	size_t kept = 0;

	for (size_t i = 0; i < maps->len; i++)
		kept += has_map(state->space, &all[i]);
	if (!state->space || kept < state->space->maps->len) {
		struct address_space *space = address_space_create(++guest->last_space);
		space->runtimes = process_runtimes_share(state->space ? state->space->runtimes : NULL);
		address_space_destroy(state->space);
		state->space = space;
	}
	for (size_t i = 0; i < maps->len; i++) {
		struct task_map_note map = { state->space->number, all[i].file->number, all[i].start,
					     all[i].end, all[i].file_off };
		if (!has_map(state->space, &all[i]))
			guest_put_note(guest, task_map_note_encode(OWN_VM, &map));
	}
	g_array_unref(state->space->maps);
	state->space->maps = maps;
}

/* Its objects share few pages, so those are kept. Returns NULL if the process has ended by the time all is
 * read. */
static GArray *read_process(struct processes *processes, const struct capture_task *task, char **exe)
{
	struct linux_reader *reader = processes->reader;

	guest_ram_keep_pages(reader->ram, true);
	g_autoptr(GArray) maps = read_maps(processes, task);
	g_autofree char *path =
		*exe ? NULL
		     : open_file_path(reader,
				      linux_reader_word(reader, task->mm + reader->info->process.exe_file));
	guest_ram_keep_pages(reader->ram, false);
	if (!process_maps_are_live(reader, task->mm, task->mm_ctx_id))
		return NULL;
	if (path)
		*exe = TAKE(path);
	return TAKE(maps);
}

/* Code comes only with a change in the count of its pages, or in place of other code. */
static const struct process_state *find_process(struct processes *processes, const struct capture *capture)
{
	const struct capture_task *task = &capture->task;
	struct process_state *state =
		g_hash_table_lookup(processes->by_mm, GSIZE_TO_POINTER(task->mm_ctx_id));

	if (!state || state->mm_gva != task->mm) {
		if (g_hash_table_size(processes->by_mm) == MAX_PROCESSES)
			g_hash_table_remove_all(processes->by_mm);
		state = g_new0(struct process_state, 1);
		state->mm_gva = task->mm;
		g_hash_table_insert(processes->by_mm, GSIZE_TO_POINTER(task->mm_ctx_id), state);
	}
	bool same_size = state->space && state->exec_vm == task->mm_exec_vm;
	if (capture->time_ns < state->read_ns ||
	    (same_size && (state->changes == task->mm_changes || capture->time_ns < state->rest_until_ns)))
		return state;
	const struct link *link = processes->guest->link;
	uint64_t start_ns = link->now_ns;
	GArray *maps = read_process(processes, task, &state->exe);
	state->read_ns = start_ns;
	state->rest_until_ns = start_ns + REST_FACTOR * (link->now_ns - start_ns);
	if (maps) {
		adopt_maps(processes->guest, state, maps);
		state->space->address_bits = processes->reader->info->top_table.shape.address_bits;
		state->space->key[KEY_MM] = task->mm;
		state->space->key[KEY_MM_ID] = task->mm_ctx_id;
		state->changes = task->mm_changes;
		state->exec_vm = task->mm_exec_vm;
	}
	return state;
}

/* Brief processes come in bursts from one cgroup, and reading its path for each would cost some their maps.
 */
static const char *find_cgroup(struct processes *processes, const struct capture *capture)
{
	const struct capture_task *task = &capture->task;
	struct last_cgroup *last = &processes->last_cgroup;

	if (!last->path || last->set_gva != task->cgroups || last->id != task->cgroup_id ||
	    capture->time_ns > last->time_ns + SECOND_NS) {
		g_free(last->path);
		*last = (struct last_cgroup){ task->cgroups, task->cgroup_id, capture->time_ns,
					      cgroups_read_path(processes->reader, task) };
	}
	return last->path ? last->path : "";
}

uint32_t processes_observe(struct processes *processes, const struct capture *capture,
			   struct address_space **ret_space)
{
	const struct capture_task *task = &capture->task;
	const struct process_state *process = task->mm ? find_process(processes, capture) : NULL;
	struct address_space *space = *ret_space = process ? process->space : NULL;
	const char *exe = process && process->exe ? process->exe : "";
	/* The last word ends the name. */
	uint64_t key[TASK_KEY_WORDS + 1] = { intern_pair(task->pid, task->tid),
					     intern_pair(space ? space->number : 0, *exe != 0), task->cgroups,
					     task->cgroup_id };
	char *comm = (char *)&key[4];

	if (space)
		space->key[KEY_TASK] = task->gva;
	memcpy(comm, task->comm, strnlen(task->comm, sizeof(task->comm)));
	if (processes->tasks.count == MAX_TASKS) {
		intern_deinit(&processes->tasks);
		intern_init(&processes->tasks, TASK_KEY_WORDS, 1);
	}
	uint64_t *number = intern_value(&processes->tasks, intern_add(&processes->tasks, key));
	if (!*number) {
		*number = ++processes->guest->last_task;
		struct task_note noted = { (uint32_t)*number,
					   (int32_t)task->pid,
					   (int32_t)task->tid,
					   space ? space->number : 0,
					   comm,
					   exe,
					   find_cgroup(processes, capture) };
		guest_put_note(processes->guest, task_note_encode(OWN_VM, &noted));
	}
	return (uint32_t)*number;
}
