#include "guest/host/process_spaces.h"

#include "guest/memory/page_digests.h"
#include "guest/runtimes/runtimes.h"
#include "guest/unwind/user_stacks.h"
#include "host/base/intern.h"
#include "host/base/io.h"
#include "host/system/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/uio.h>

enum {
	MAX_PROCESSES = 1 << 12,
	MAX_FILES = 1 << 16,
	START_STACK_FIELD = 26, /* In a stat file, after the name. */
};

/* The words of an address space's key. */
enum {
	KEY_PID,
	KEY_START_STACK,
	KEY_EXEC_VM,
};

struct process_spaces {
	struct guest *guest;
	struct file_cache cache;
	GHashTable *by_pid, *files;
};

/* Its key is its path under the /proc of the last process that was seen to map it. */
static GBytes *read_file(void *context, const struct guest_file *file)
{
	SCOPED(fd_release) int handle = open(file->cache_key, O_PATH | O_CLOEXEC);
	SCOPED(fd_release) int fd = handle < 0 ? -1 : io_open_regular(handle);
	GBytes *content = NULL;

	if (fd >= 0)
		error_destroy(io_read_all(fd, MAX_CACHED_FILE_SIZE, &content));
	return content;
}

static GArray *digest_nothing(void *context, const struct guest_file *file)
{
	return page_digests_create();
}

static bool read_process(void *context, const uint64_t *key, uint64_t address, void *buffer, size_t size)
{
	return process_vm_readv((pid_t)key[KEY_PID], &(struct iovec){ buffer, size }, 1,
				&(struct iovec){ intern_pointer(address), size }, 1, 0) == (ssize_t)size;
}

struct process_spaces *process_spaces_create(struct guest *guest)
{
	struct process_spaces spaces = { guest,
					 { read_file, digest_nothing, read_process },
					 g_hash_table_new_full(NULL, NULL, NULL,
							       (GDestroyNotify)address_space_destroy),
					 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };

	return g_memdup2(&spaces, sizeof(spaces));
}

void process_spaces_destroy(struct process_spaces *spaces)
{
	g_hash_table_unref(spaces->by_pid);
	g_hash_table_unref(spaces->files);
	g_free(spaces);
}

static uint64_t read_start_stack(uint32_t pid)
{
	g_autofree char *text = procfs_read(NULL, "/proc/%u/stat", pid);
	const char *rest = text ? strrchr(text, ')') : NULL;
	g_auto(GStrv) fields = g_strsplit(rest ? rest : "", " ", -1);

	return g_strv_length(fields) > START_STACK_FIELD
		       ? g_ascii_strtoull(fields[START_STACK_FIELD], NULL, 10)
		       : 0;
}

static struct guest_file *find_file(struct process_spaces *spaces, uint32_t pid, const struct procfs_map *map)
{
	g_autofree char *key =
		g_strdup_printf("%x %x %" PRIx64 " %s", map->major, map->minor, map->inode, map->path);
	struct guest_file *file = g_hash_table_lookup(spaces->files, key);

	if (!file && g_hash_table_size(spaces->files) < MAX_FILES) {
		file = user_stacks_add_file(spaces->guest->user_stacks, map->path);
		file->cache = &spaces->cache;
		file->state = map->inode ? FILE_UNUSED : FILE_SETTLED;
		g_hash_table_insert(spaces->files, TAKE(key), file);
	}
	if (file) {
		g_free(file->cache_key);
		file->cache_key = g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, map->start,
						  map->start + map->size);
	}
	return file;
}

static void add_maps(struct process_spaces *spaces, uint32_t pid, char *text, GArray *maps)
{
	struct code_map code = { 0 };
	uint64_t inode = 0;

	for (struct procfs_map map; procfs_next_map(&text, &map);) {
		if (map.executable) {
			code = (struct code_map){ map.start, map.start + map.size, map.file_off,
						  find_file(spaces, pid, &map) };
			inode = map.inode;
			g_array_append_vals(maps, &code, code.file != NULL);
		} else if (code.file && inode && map.inode == inode && map.writable) {
			code.file->data_distance = map.start - (code.start - code.file_off);
			code.file->data_size = map.size;
		}
	}
}

struct address_space *process_spaces_find(struct process_spaces *spaces, struct capture *capture)
{
	struct capture_task *task = &capture->task;
	void *pid = GUINT_TO_POINTER(capture->pid);
	struct address_space *old = g_hash_table_lookup(spaces->by_pid, pid);

	if (old && old->key[KEY_START_STACK] == task->mm_start_stack &&
	    old->key[KEY_EXEC_VM] == task->mm_exec_vm)
		return old;
	g_autofree char *text = procfs_read(NULL, "/proc/%u/maps", capture->pid);
	uint64_t start_stack = text && strstr(text, "python") ? read_start_stack(capture->pid) : 0;
	if (!start_stack || (task->mm_start_stack && task->mm_start_stack != start_stack))
		return NULL;
	struct address_space *space = address_space_create(++spaces->guest->last_space);
	space->key[KEY_PID] = capture->pid;
	space->key[KEY_START_STACK] = task->mm_start_stack = start_stack;
	space->key[KEY_EXEC_VM] = task->mm_exec_vm;
	space->runtimes = process_runtimes_share(
		old && old->key[KEY_START_STACK] == start_stack ? old->runtimes : NULL);
	add_maps(spaces, capture->pid, text, space->maps);
	if (g_hash_table_size(spaces->by_pid) == MAX_PROCESSES)
		g_hash_table_remove_all(spaces->by_pid);
	g_hash_table_insert(spaces->by_pid, pid, space);
	return space;
}
