#include "guest/linux/processes.h"

#include "guest/linux/cgroups.h"
#include "guest/linux/open_files.h"
#include "guest/linux/page_cache.h"
#include "guest/linux/perf_maps.h"
#include "guest/linux/process_maps.h"
#include "guest/runtimes/runtimes.h"
#include "guest/unwind/user_stacks.h"
#include "host/base/clock.h"
#include "host/perfdata/notes/task_notes.h"

#include <inttypes.h>

enum {
	MAX_PROCESSES = 1 << 14,
	MAX_TASKS = 1 << 20,
	TASK_KEY_WORDS = 6,
	MAX_FILES = 1 << 16,
	MAX_CODE_MAPS = 1 << 13,
	REST_FACTOR = 20, /* A process that keeps unmapping memory takes a twentieth of the time at most. */
};

/* The words of an address space's key. */
enum {
	KEY_MM,
	KEY_MM_ID,
	KEY_TASK, /* The one that was captured last. */
};

struct process_state {
	struct address_space *space;
	char *exe; /* Or NULL. */
	uint64_t mm_gva, tlb_gen, exec_vm;
	uint64_t read_ns, rest_until_ns;
};

static void state_destroy(void *pointer)
{
	address_space_destroy(((struct process_state *)pointer)->space);
	g_free(((struct process_state *)pointer)->exe);
	g_free(pointer);
}

static struct linux_reader *reader_of(void *processes)
{
	return ((struct processes *)processes)->reader;
}

static GBytes *read_cached(void *processes, const struct guest_file *file)
{
	GBytes *vdso = reader_of(processes)->info->vdso;

	return !file->is_vdso ? open_file_read(reader_of(processes), file->cache_key)
	       : vdso	      ? g_bytes_ref(vdso)
			      : NULL;
}

static GArray *digest_cached(void *processes, const struct guest_file *file)
{
	return open_file_digest(reader_of(processes), file->cache_key);
}

static bool read_process(void *processes, const uint64_t *key, uint64_t address, void *buffer, size_t size)
{
	return process_maps_read_memory(reader_of(processes), key[KEY_MM], key[KEY_MM_ID], address, buffer,
					size);
}

static bool stat_cached(void *processes, const struct guest_file *file, struct file_status *ret)
{
	struct open_file now = { 0 };
	bool is_there = open_file_stat(reader_of(processes), file->cache_key, &now);

	*ret = (struct file_status){ now.size, now.mtime_sec };
	return is_there;
}

static uint64_t read_cached_pages(void *processes, const struct guest_file *file, uint64_t first,
				  size_t count, uint8_t *buffer)
{
	uint64_t mapping;

	return page_cache_open(reader_of(processes), ((const struct open_file *)file->cache_key)->inode_gva,
			       &mapping)
		       ? page_cache_read_pages(reader_of(processes), mapping, first, count, buffer)
		       : 0;
}

/* Takes @key over. */
static struct guest_file *add_file(struct processes *processes, char *key, const char *path,
				   const struct open_file *identity)
{
	struct guest_file *file = user_stacks_add_file(processes->guest->user_stacks, path);

	file->size = identity->size;
	file->cache = &processes->page_cache;
	file->cache_key = g_memdup2(identity, sizeof(*identity));
	g_hash_table_insert(processes->files, key, file);
	return file;
}

static struct guest_file *find_perf_map(void *context, const uint64_t *key)
{
	struct processes *processes = context;
	struct linux_reader *reader = processes->reader;
	struct open_file identity;
	g_autofree char *path = perf_maps_find(reader, key[KEY_TASK], &identity);

	if (!path || linux_reader_word(reader, key[KEY_TASK] + reader->info->task.task_mm) != key[KEY_MM])
		return NULL;
	g_autofree char *name =
		g_strdup_printf("%s %" PRIx64 " %" PRIx64, path, identity.inode_gva, identity.inode);
	struct guest_file *file = g_hash_table_lookup(processes->files, name);
	return file || g_hash_table_size(processes->files) == MAX_FILES
		       ? file
		       : add_file(processes, TAKE(name), path, &identity);
}

/* The file outlives the boot, for the stacks that wait for it. */
static void file_forget(void *file)
{
	((struct guest_file *)file)->cache = NULL;
}

void processes_init(struct processes *processes, struct guest *guest, struct linux_reader *reader)
{
	*processes =
		(struct processes){ guest,
				    reader,
				    { read_cached, digest_cached, read_process, find_perf_map, stat_cached,
				      read_cached_pages, processes },
				    g_hash_table_new_full(NULL, NULL, NULL, state_destroy),
				    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, file_forget) };
	intern_init(&processes->tasks, TASK_KEY_WORDS, 1);
}

void processes_deinit(struct processes *processes)
{
	g_hash_table_unref(processes->by_mm);
	g_hash_table_unref(processes->files);
	g_free(processes->last_cgroup.path);
	intern_deinit(&processes->tasks);
}

/* NULL if it cannot be read. An inode's number and place are soon reused, so the build id counts too, or else
 * the time of the last write. */
static struct guest_file *find_file(struct processes *processes, const struct code_area *area)
{
	struct linux_reader *reader = processes->reader;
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
	file = add_file(processes, TAKE(key), path, &identity);
	file->build_id = id;
	file->is_vdso = area->is_vdso;
	file->state = area->file_gva || area->is_vdso ? FILE_UNUSED : FILE_SETTLED;
	if (area->file_gva)
		open_file_add_disk_paths(reader, &identity, file->disk_paths);
	guest_put_note(processes->guest, guest_note_file(OWN_VM, file->number, path, &id));
	return file;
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
		struct code_map map = { area->start, area->end, area->file_off, find_file(processes, area) };
		if (map.file)
			g_array_append_val(maps, map);
		if (map.file && area->data_end) {
			map.file->data_distance = area->data_start - (area->start - area->file_off);
			map.file->data_size = area->data_end - area->data_start;
		}
	}
	return process_maps_are_live(reader, task->mm, task->mm_ctx_id) ? TAKE(maps) : NULL;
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

/* NULL if the process has ended. */
static char *read_exe(struct linux_reader *reader, const struct capture_task *task)
{
	g_autofree char *path =
		open_file_path(reader, linux_reader_word(reader, task->mm + reader->info->process.exe_file));

	return process_maps_are_live(reader, task->mm, task->mm_ctx_id) ? TAKE(path) : NULL;
}

/* Code comes only with a change in the count of its pages,
 * or with a flush of the TLB for what it replaces. */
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
	    (same_size && (state->tlb_gen == task->mm_tlb_gen || capture->time_ns < state->rest_until_ns)))
		return state;
	const struct link *link = processes->guest->link;
	uint64_t start_ns = link->now_ns;
	GArray *maps = read_maps(processes, task);
	if (!state->exe)
		state->exe = read_exe(processes->reader, task);
	state->read_ns = start_ns;
	state->rest_until_ns = start_ns + REST_FACTOR * (link->now_ns - start_ns);
	if (maps) {
		adopt_maps(processes->guest, state, maps);
		state->space->key[KEY_MM] = task->mm;
		state->space->key[KEY_MM_ID] = task->mm_ctx_id;
		state->tlb_gen = task->mm_tlb_gen;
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
