#include "guest/vm/hypervisor_files.h"

#include "host/base/bytes.h"
#include "host/base/io.h"
#include "host/system/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
	MOST_MAPS = 1024,
	MOST_INHERITED = 32,
};

struct mapped_file {
	struct hypervisor_map map;
	uint64_t inode; /* Or 0, where the build id tells the file. */
	char *path;
};

struct hypervisor_files {
	int32_t pid;
	GMutex lock;
	GArray *maps; /* struct mapped_file, the newest first. */
};

static void mapped_file_clear(void *file)
{
	g_free(((struct mapped_file *)file)->path);
}

struct hypervisor_files *hypervisor_files_create(int32_t pid)
{
	struct hypervisor_files *files = g_new(struct hypervisor_files, 1);

	*files = (struct hypervisor_files){ pid,
					    .maps = g_array_new(FALSE, FALSE, sizeof(struct mapped_file)) };
	g_array_set_clear_func(files->maps, mapped_file_clear);
	g_mutex_init(&files->lock);
	return files;
}

void hypervisor_files_destroy(struct hypervisor_files *files)
{
	g_array_unref(files->maps);
	g_mutex_clear(&files->lock);
	g_free(files);
}

static void add(struct hypervisor_files *files, const struct map_record *map)
{
	struct mapped_file file;

	if (*map->path != '/' || files->maps->len >= MOST_MAPS)
		return;
	memset(&file, 0, sizeof(file)); /* The padding goes to the worker too. */
	file.map.start = map->start;
	file.map.size = map->size;
	file.map.file_off = map->file_off;
	file.map.file_id = (uint64_t)g_str_hash(map->path) << 32 ^ map->inode;
	file.map.build_id = map->build_id;
	file.inode = map->inode;
	file.path = g_strdup(map->path);
	g_array_prepend_val(files->maps, file);
}

void hypervisor_files_add(struct hypervisor_files *files, const struct map_record *map)
{
	LOCK_SCOPE(&files->lock);

	if (map->build_id.size)
		add(files, map);
}

static GArray *copy_newest(struct hypervisor_files *files)
{
	GArray *copy = g_array_new(FALSE, FALSE, sizeof(struct mapped_file));
	LOCK_SCOPE(&files->lock);

	g_array_append_vals(copy, files->maps->data, MIN(files->maps->len, MOST_INHERITED));
	for (size_t i = 0; i < copy->len; i++)
		g_array_index(copy, struct mapped_file, i).path =
			g_strdup(g_array_index(copy, struct mapped_file, i).path);
	return copy;
}

void hypervisor_files_inherit(struct hypervisor_files *files, struct hypervisor_files *parent)
{
	g_autoptr(GArray) inherited = copy_newest(parent);
	LOCK_SCOPE(&files->lock);

	g_array_append_vals(files->maps, inherited->data, inherited->len);
}

void hypervisor_files_refresh(struct hypervisor_files *files)
{
	g_autofree char *text = procfs_read(NULL, "/proc/%d/maps", files->pid);
	struct procfs_map map;
	LOCK_SCOPE(&files->lock);

	/* Those with a build id stay, as a process that is ending shows only some of its maps. */
	for (guint i = files->maps->len; text && *text && i--;) {
		if (!g_array_index(files->maps, struct mapped_file, i).map.build_id.size)
			g_array_remove_index(files->maps, i);
	}
	for (char *rest = text; procfs_next_map(&rest, &map);) {
		if (map.executable)
			add(files, &(struct map_record){ .start = map.start,
							 .size = map.size,
							 .file_off = map.file_off,
							 .inode = map.inode,
							 .path = map.path });
	}
}

void hypervisor_files_list(struct hypervisor_files *files, GByteArray *out)
{
	LOCK_SCOPE(&files->lock);

	for (size_t i = 0; i < files->maps->len; i++)
		bytes_put(out, &g_array_index(files->maps, struct mapped_file, i).map,
			  sizeof(struct hypervisor_map));
}

static bool find(struct hypervisor_files *files, uint64_t start, struct mapped_file *ret)
{
	LOCK_SCOPE(&files->lock);

	for (size_t i = 0; i < files->maps->len; i++) {
		const struct mapped_file *file = &g_array_index(files->maps, struct mapped_file, i);
		if (file->map.start == start) {
			*ret = (struct mapped_file){ file->map, file->inode, g_strdup(file->path) };
			return true;
		}
	}
	return false;
}

/* The map itself leads to that very file, whatever has become of its path. The worker checks a build id. */
struct error *hypervisor_files_open(struct hypervisor_files *files, uint64_t map_start, int *ret)
{
	SCOPED(mapped_file_clear) struct mapped_file file = { 0 };
	struct stat status;

	if (!find(files, map_start, &file))
		return error_from_errno(ENOENT, "no such map");
	g_autofree char *exact = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, files->pid,
						 map_start, map_start + file.map.size);
	SCOPED(fd_release) int handle = open(exact, O_PATH | O_CLOEXEC);
	if (handle < 0) {
		handle = open(file.path, O_PATH | O_CLOEXEC);
		if (handle < 0 || fstat(handle, &status) ||
		    (!file.map.build_id.size && status.st_ino != file.inode))
			return error_from_errno(ENOENT, "%s", file.path);
	}
	*ret = io_open_regular(handle);
	return *ret < 0 ? error_from_errno(errno, "%s", file.path) : NULL;
}
