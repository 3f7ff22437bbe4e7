#include "host/record/synthesis/synthesize.h"

#include "host/base/io.h"
#include "host/perfdata/record_encode.h"
#include "host/symbols/elf_file.h"
#include "host/system/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

/* @model has the event and the time. */
static struct record blank_record(const struct record *model, uint32_t type, uint16_t misc)
{
	return (struct record){
		.type = type, .misc = misc, .event = model->event, .time_ns = model->time_ns
	};
}

static void synthesize_threads(const struct record *model, int32_t pid, GByteArray *out)
{
	g_autoptr(GArray) tids = procfs_threads(pid);
	int32_t parent = procfs_status_number(pid, "PPid");

	for (size_t i = 0; i < tids->len; i++) {
		int32_t tid = g_array_index(tids, int32_t, i), creator = tid == pid ? parent : pid;
		g_autofree char *name = procfs_comm(tid);
		if (!name)
			continue;
		struct record fork = blank_record(model, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC);
		struct record comm = blank_record(model, PERF_RECORD_COMM, 0);
		fork.task = (struct task_record){ pid, creator, tid, creator };
		comm.comm = (struct comm_record){ pid, tid, name };
		record_encode(&fork, out);
		record_encode(&comm, out);
	}
}

GHashTable *synthesize_cache_create(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* map_files leads to the very file that is mapped, even a deleted one, but only root may use it. */
static struct build_id read_build_id(const struct map_record *map)
{
	g_autofree char *exact = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, map->pid,
						 map->start, map->start + map->size);
	g_autofree char *by_name = g_strdup_printf("/proc/%d/root%s", map->pid, map->path);
	SCOPED(elf_file_release) struct elf_file *file = NULL;
	struct stat status;
	SCOPED(fd_release) int handle = open(exact, O_PATH | O_CLOEXEC);
	char magic[SELFMAG];

	if (handle < 0 && ((handle = open(by_name, O_PATH | O_CLOEXEC)) < 0 || fstat(handle, &status) ||
			   status.st_ino != map->inode))
		return (struct build_id){ 0 };
	SCOPED(fd_release) int fd = io_open_regular(handle);
	/* Guest RAM can be a mapped file too, and nothing but its first bytes may be touched. */
	if (fd < 0 || pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0 ||
	    error_discard(elf_file_create(fd, &file)))
		return (struct build_id){ 0 };
	return file->build_id;
}

/* A file that is mapped only as data may be a guest's RAM or a device, and is not opened. */
static struct build_id cached_build_id(const struct map_record *map, GHashTable *cache)
{
	g_autofree char *key =
		g_strdup_printf("%u:%u %" PRIu64 " %s", map->major, map->minor, map->inode, map->path);
	const struct build_id *known = g_hash_table_lookup(cache, key);

	if (known || !map->executable)
		return known ? *known : (struct build_id){ 0 };
	struct build_id id = read_build_id(map);
	g_hash_table_insert(cache, TAKE(key), g_memdup2(&id, sizeof(id)));
	return id;
}

static void synthesize_maps(const struct record *model, int32_t pid, bool executable, GHashTable *cache,
			    GByteArray *out)
{
	g_autofree char *maps = procfs_read(NULL, "/proc/%d/maps", pid);
	struct procfs_map map;

	for (char *rest = maps; procfs_next_map(&rest, &map);) {
		if (map.executable != executable)
			continue;
		struct record record =
			blank_record(model, PERF_RECORD_MMAP2,
				     PERF_RECORD_MISC_USER | (executable ? 0 : PERF_RECORD_MISC_MMAP_DATA));
		record.map = (struct map_record){
			pid,
			pid,
			map.start,
			map.size,
			map.file_off,
			map.major,
			map.minor,
			map.inode,
			.executable = executable,
			.path = *map.path ? map.path : "//anon",
		};
		if (record.map.inode)
			record.map.build_id = cached_build_id(&record.map, cache);
		record.misc |= record.map.build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0;
		record_encode(&record, out);
	}
}

static void synthesize_namespaces(const struct record *model, int32_t pid, GByteArray *out)
{
	struct perf_ns_link_info links[NR_NAMESPACES] = { 0 };
	struct record record = blank_record(model, PERF_RECORD_NAMESPACES, 0);

	for (size_t i = 0; i < NR_NAMESPACES; i++) {
		g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", pid, namespace_kinds[i]);
		struct stat status;
		if (!stat(path, &status))
			links[i] = (struct perf_ns_link_info){ status.st_dev, status.st_ino };
	}
	record.namespaces = (struct namespaces_record){ pid, pid, cursor_make(links, sizeof(links), false) };
	record_encode(&record, out);
}

void synthesize_process(const struct event *event, int32_t pid, uint64_t time_ns, GHashTable *cache,
			GByteArray *out)
{
	const struct record model = { .event = event, .time_ns = time_ns };

	synthesize_threads(&model, pid, out);
	synthesize_maps(&model, pid, true, cache, out);
	if (event->attr.mmap_data)
		synthesize_maps(&model, pid, false, cache, out);
	if (event->attr.namespaces)
		synthesize_namespaces(&model, pid, out);
}
