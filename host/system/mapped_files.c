#include "host/system/mapped_files.h"

#include "host/base/io.h"
#include "host/system/procfs.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define DELETED " (deleted)"

enum {
	MOST_HELD = 256,
	MOST_HOLDERS = 65536,
};

struct mapped_files {
	GHashTable *by_inode; /* Descriptors, as int. */
	GHashTable *by_holder; /* Borrows those, by pid and path. */
};

static void held_destroy(void *fd)
{
	fd_release(fd);
	g_free(fd);
}

struct mapped_files *mapped_files_create(void)
{
	struct mapped_files files = { g_hash_table_new_full(g_str_hash, g_str_equal, g_free, held_destroy),
				      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };

	return g_memdup2(&files, sizeof(files));
}

void mapped_files_destroy(struct mapped_files *files)
{
	g_hash_table_unref(files->by_holder);
	g_hash_table_unref(files->by_inode);
	g_free(files);
}

/* The key is the same before and after the file is deleted. */
static char *holder_key(int32_t pid, const char *path)
{
	size_t length = strlen(path) - (g_str_has_suffix(path, DELETED) ? strlen(DELETED) : 0);

	return g_strdup_printf("%d %.*s", pid, (int)length, path);
}

/* Only root may use map_files, while exe also leads a process's owner to its program. */
static int open_map(int32_t pid, const struct procfs_map *map)
{
	g_autofree char *exact = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, map->start,
						 map->start + map->size);
	g_autofree char *program = g_strdup_printf("/proc/%d/exe", pid);
	SCOPED(fd_release) int handle = open(exact, O_PATH | O_CLOEXEC);
	struct stat status;
	char magic[SELFMAG];

	if (handle < 0 && ((handle = open(program, O_PATH | O_CLOEXEC)) < 0 || fstat(handle, &status) ||
			   status.st_ino != map->inode))
		return -1;
	SCOPED(fd_release) int fd = io_open_regular(handle);
	/* Guest RAM can be a mapped file too, and must be neither read nor kept. */
	if (fd < 0 || pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -1;
	return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static void hold(struct mapped_files *files, int32_t pid, const struct procfs_map *map)
{
	g_autofree char *inode = g_strdup_printf("%u:%u %" PRIu64, map->major, map->minor, map->inode);
	int *held = g_hash_table_lookup(files->by_inode, inode);

	if (!held) {
		int fd = g_hash_table_size(files->by_inode) < MOST_HELD ? open_map(pid, map) : -1;
		if (fd < 0)
			return;
		held = g_memdup2(&fd, sizeof(fd));
		g_hash_table_insert(files->by_inode, TAKE(inode), held);
	}
	if (g_hash_table_size(files->by_holder) < MOST_HOLDERS)
		g_hash_table_insert(files->by_holder, holder_key(pid, map->path), held);
}

void mapped_files_hold_deleted(struct mapped_files *files, int32_t pid)
{
	g_autofree char *maps = procfs_read(NULL, "/proc/%d/maps", pid);
	struct procfs_map map;

	for (char *rest = maps; procfs_next_map(&rest, &map);) {
		if (map.executable && !map.writable && g_str_has_suffix(map.path, DELETED))
			hold(files, pid, &map);
	}
}

int mapped_files_open(const struct mapped_files *files, int32_t pid, const char *path)
{
	g_autofree char *wanted = holder_key(pid, path), *maps = procfs_read(NULL, "/proc/%d/maps", pid);
	const int *held = g_hash_table_lookup(files->by_holder, wanted);
	struct procfs_map map;

	if (held)
		return fcntl(*held, F_DUPFD_CLOEXEC, 0);
	for (char *rest = maps; procfs_next_map(&rest, &map);) {
		g_autofree char *key = map.executable ? holder_key(pid, map.path) : NULL;
		if (key && g_str_equal(key, wanted))
			return open_map(pid, &map);
	}
	return -1;
}
