#include "guest/linux/processes.h"

#include "host/base/clock.h"
#include "host/machine/guest_tasks.h"

#include <inttypes.h>

enum {
	MAX_PROCESSES = 1 << 14,
	MAX_TASKS = 1 << 20,
	MAX_FILES = 1 << 16,
	MAX_CODE_MAPS = 1 << 13,
	REST_FACTOR = 20, /* A process that keeps unmapping memory takes a twentieth of the time at most. */
};

struct process_state {
	struct known_space *space;
	uint64_t mm_gva, tlb_gen, exec_vm;
	uint64_t read_ns, rest_until_ns;
};

void ledger_write(struct ledger *ledger, struct note *note)
{
	note_encode(note, ledger->out);
	note_destroy(note);
}

struct known_space *known_space_share(struct known_space *space)
{
	return space ? g_rc_box_acquire(space) : NULL;
}

static void space_clear(void *pointer)
{
	struct known_space *space = pointer;

	g_array_unref(space->maps);
	linux_reader_destroy(space->reader);
}

void known_space_destroy(struct known_space *space)
{
	if (space)
		g_rc_box_release_full(space, space_clear);
}

static int compare_with_map(const void *address, const void *element)
{
	const struct code_area *area = &((const struct known_map *)element)->area;
	return (*(const uint64_t *)address >= area->end) - (*(const uint64_t *)address < area->start);
}

const struct known_map *known_space_find(const struct known_space *space, uint64_t address)
{
	if (!space || !space->maps->len)
		return NULL;
	return bsearch(&address, space->maps->data, space->maps->len, sizeof(struct known_map),
		       compare_with_map);
}

static void state_destroy(void *pointer)
{
	known_space_destroy(((struct process_state *)pointer)->space);
	g_free(pointer);
}

void processes_init(struct processes *processes, struct ledger *ledger)
{
	*processes = (struct processes){ ledger, g_hash_table_new_full(NULL, NULL, NULL, state_destroy),
					 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
	intern_init(&processes->tasks, 4, 1);
}

void processes_deinit(struct processes *processes)
{
	g_hash_table_unref(processes->by_mm);
	g_hash_table_unref(processes->files);
	intern_deinit(&processes->tasks);
}

/* NULL if it cannot be read. An inode's number and place are soon reused, so the build id counts too, or else
 * the time of the last write. */
static struct guest_file *find_file(struct processes *processes, struct linux_reader *reader,
				    const struct code_area *area)
{
	struct ledger *ledger = processes->ledger;
	struct open_file identity = { .size = area->is_vdso };

	if (area->file_gva && !open_file_identify(reader, area->file_gva, &identity))
		return NULL;
	struct build_id id = area->file_gva ? open_file_build_id(reader, &identity) : (struct build_id){ 0 };
	g_autofree char *key = g_strdup_printf("%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %s",
					       identity.inode_gva, identity.inode, identity.size,
					       id.size ? 0 : identity.mtime_sec, build_id_format(&id).hex);
	struct guest_file *file = g_hash_table_lookup(processes->files, key);
	if (file || g_hash_table_size(processes->files) == MAX_FILES)
		return file;
	g_autofree char *path = area->file_gva ? open_file_path(reader, area->file_gva)
					       : g_strdup(area->is_vdso ? "[vdso]" : "//anon");
	if (!path)
		return NULL;
	file = guest_file_create(ledger->files->len + 1, reader->info->pid, path);
	file->build_id = id;
	file->identity = identity;
	file->is_vdso = area->is_vdso;
	file->state = area->file_gva || area->is_vdso ? FILE_UNUSED : FILE_SETTLED;
	if (area->file_gva)
		open_file_add_disk_paths(reader, &identity, file->disk_paths);
	g_ptr_array_add(ledger->files, file);
	g_hash_table_insert(processes->files, TAKE(key), file);
	ledger_write(ledger, guest_note_file(file->vm, file->number, path, &id));
	return file;
}

static GArray *read_maps(struct processes *processes, struct linux_reader *reader,
			 const struct capture_task *task)
{
	g_autoptr(GArray) areas = g_array_new(FALSE, FALSE, sizeof(struct code_area));
	g_autoptr(GArray) maps = g_array_new(FALSE, FALSE, sizeof(struct known_map));

	if (!process_maps_are_live(reader, task->mm, task->mm_ctx_id) ||
	    !process_maps_read(reader, task->mm, areas))
		return NULL;
	for (size_t i = 0; i < MIN(areas->len, MAX_CODE_MAPS); i++) {
		struct known_map map = { g_array_index(areas, struct code_area, i) };
		map.file = find_file(processes, reader, &map.area);
		if (map.file)
			g_array_append_val(maps, map);
	}
	return process_maps_are_live(reader, task->mm, task->mm_ctx_id) ? TAKE(maps) : NULL;
}

static bool has_map(const struct known_space *space, const struct known_map *map)
{
	const struct known_map *old = known_space_find(space, map->area.start);

	return old && old->file == map->file && old->area.start == map->area.start &&
	       old->area.end == map->area.end && old->area.file_off == map->area.file_off;
}

/* Takes @maps over. */
static void adopt_maps(struct ledger *ledger, struct linux_reader *reader, struct process_state *state,
		       GArray *maps)
{
	const struct known_map *all = (const struct known_map *)maps->data;
	size_t kept = 0;

	for (size_t i = 0; i < maps->len; i++)
		kept += has_map(state->space, &all[i]);
	if (!state->space || kept < state->space->maps->len) {
		known_space_destroy(state->space);
		state->space = g_rc_box_new(struct known_space);
		*state->space =
			(struct known_space){ ++ledger->last_space, g_array_new(FALSE, FALSE, sizeof(*all)),
					      linux_reader_share(reader) };
	}
	for (size_t i = 0; i < maps->len; i++) {
		struct mapping mapping = { all[i].area.start, all[i].area.end, all[i].area.file_off,
					   all[i].file->number };
		if (!has_map(state->space, &all[i]))
			ledger_write(ledger,
				     guest_note_map(reader->info->pid, state->space->number, &mapping));
	}
	g_array_unref(state->space->maps);
	state->space->maps = maps;
}

/* Code comes only with a change in the count of its pages,
 * or with a flush of the TLB for what it replaces. */
static struct known_space *find_space(struct processes *processes, struct linux_reader *reader,
				      const struct capture *capture)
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
	    (same_size && (state->tlb_gen == task->mm_tlb_gen || capture->time_ns < state->rest_until_ns)))
		return state->space;
	uint64_t start_ns = now_ns();
	GArray *maps = read_maps(processes, reader, task);
	state->read_ns = start_ns;
	state->rest_until_ns = start_ns + REST_FACTOR * (now_ns() - start_ns);
	if (maps) {
		adopt_maps(processes->ledger, reader, state, maps);
		state->tlb_gen = task->mm_tlb_gen;
		state->exec_vm = task->mm_exec_vm;
	}
	return state->space;
}

uint32_t processes_observe(struct processes *processes, struct linux_reader *reader,
			   const struct capture *capture, struct known_space **ret_space)
{
	const struct capture_task *task = &capture->task;
	struct known_space *space = *ret_space = task->mm ? find_space(processes, reader, capture) : NULL;
	uint64_t key[5] = { intern_pair(task->pid, task->tid), space ? space->number : 0 };
	char *comm = (char *)&key[2];

	memcpy(comm, task->comm, strnlen(task->comm, sizeof(task->comm)));
	if (processes->tasks.count == MAX_TASKS) {
		intern_deinit(&processes->tasks);
		intern_init(&processes->tasks, 4, 1);
	}
	uint64_t *number = intern_value(&processes->tasks, intern_add(&processes->tasks, key));
	if (!*number) {
		*number = ++processes->ledger->last_task;
		ledger_write(processes->ledger,
			     guest_note_task(reader->info->pid, (uint32_t)*number, (int32_t)task->pid,
					     (int32_t)task->tid, comm, (uint32_t)key[1]));
	}
	return (uint32_t)*number;
}
