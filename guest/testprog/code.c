#include "guest/testprog/code.h"

#include "host/base/io.h"
#include "host/system/procfs.h"

#include <fcntl.h>
#include <inttypes.h>

enum {
	REREAD_INTERVAL_US = 250000,
	MOST_ADDED_MAPS = 1 << 16,
};

struct code_map {
	uint64_t start, size, file_off;
	char *file; /* A key of the table of binaries. It ends with the path. */
	struct build_id build_id; /* Only of a map that was added. */
};

struct hypervisor {
	struct hypervisor_code *code;
	int32_t pid;
	int64_t next_read_us;
	GArray *maps;
};

struct hypervisor_code {
	GHashTable *hypervisors, *binaries;
	size_t added_maps;
};

static void hypervisor_destroy(void *pointer)
{
	g_array_unref(((struct hypervisor *)pointer)->maps);
	g_free(pointer);
}

static void map_clear(void *pointer)
{
	g_free(((struct code_map *)pointer)->file);
}

struct hypervisor_code *hypervisor_code_create(void)
{
	struct hypervisor_code *code = g_new(struct hypervisor_code, 1);

	code->hypervisors = g_hash_table_new_full(NULL, NULL, NULL, hypervisor_destroy);
	code->binaries =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)binary_destroy);
	return code;
}

void hypervisor_code_destroy(struct hypervisor_code *code)
{
	g_hash_table_unref(code->hypervisors);
	g_hash_table_unref(code->binaries);
	g_free(code);
}

static void read_maps(struct hypervisor *hypervisor)
{
	g_autofree char *text = procfs_read(NULL, "/proc/%d/maps", hypervisor->pid);
	struct procfs_map map;

	if (text && *text)
		g_array_set_size(hypervisor->maps, 0);
	for (char *rest = text; procfs_next_map(&rest, &map);) {
		if (!map.executable || *map.path != '/')
			continue;
		struct code_map added = { map.start, map.size, map.file_off,
					  g_strdup_printf("%x %x %" PRIx64 " %s", map.major, map.minor,
							  map.inode, map.path) };
		g_array_append_val(hypervisor->maps, added);
	}
	hypervisor->next_read_us = g_get_monotonic_time() + REREAD_INTERVAL_US;
}

static const struct code_map *find_map(const struct hypervisor *hypervisor, uint64_t address)
{
	for (size_t i = 0; i < hypervisor->maps->len; i++) {
		const struct code_map *map = &g_array_index(hypervisor->maps, struct code_map, i);
		if (address - map->start < map->size)
			return map;
	}
	return NULL;
}

static struct elf_file *open_elf(const char *path)
{
	SCOPED(fd_release) int handle = open(path, O_PATH | O_CLOEXEC);
	SCOPED(fd_release) int fd = io_open_regular(handle);
	struct elf_file *file;

	return fd < 0 || error_discard(elf_file_create(fd, &file)) ? NULL : file;
}

/* Through the map itself, which is that very file whatever has become of its path. */
static struct binary *open_binary(const struct hypervisor *hypervisor, const struct code_map *map)
{
	g_autofree char *exact = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, hypervisor->pid,
						 map->start, map->start + map->size);
	SCOPED(elf_file_release) struct elf_file *file = open_elf(exact);

	if (!file && map->build_id.size)
		file = open_elf(strchr(map->file, '/'));
	if (!file || (map->build_id.size && !build_id_matches(&map->build_id, &file->build_id)))
		return NULL;
	return binary_create(TAKE(file), &(struct search_path){ 0 }, NULL);
}

static const struct binary *binary_of(const struct hypervisor *hypervisor, const struct code_map *map)
{
	GHashTable *binaries = hypervisor->code->binaries;

	if (!g_hash_table_contains(binaries, map->file))
		g_hash_table_insert(binaries, g_strdup(map->file), open_binary(hypervisor, map));
	return g_hash_table_lookup(binaries, map->file);
}

static bool has_bytes(const struct hypervisor *hypervisor, uint64_t address, const uint8_t *bytes,
		      size_t size)
{
	const struct code_map *map = find_map(hypervisor, address);
	const struct binary *binary = map ? binary_of(hypervisor, map) : NULL;
	size_t file_size = 0;
	const char *content = binary ? elf_rawfile(binary->file->elf, &file_size) : NULL;

	if (!content)
		return false;
	uint64_t file_off = address - map->start + map->file_off;
	return file_off < file_size && file_size - file_off >= size &&
	       !memcmp(content + file_off, bytes, size);
}

static struct hypervisor *hypervisor_of(struct hypervisor_code *code, int32_t pid)
{
	struct hypervisor *hypervisor = g_hash_table_lookup(code->hypervisors, GINT_TO_POINTER(pid));

	if (!hypervisor) {
		hypervisor = g_new(struct hypervisor, 1);
		*hypervisor =
			(struct hypervisor){ code, pid,
					     .maps = g_array_new(FALSE, FALSE, sizeof(struct code_map)) };
		g_array_set_clear_func(hypervisor->maps, map_clear);
		g_hash_table_insert(code->hypervisors, GINT_TO_POINTER(pid), hypervisor);
	}
	return hypervisor;
}

void hypervisor_code_add(struct hypervisor_code *code, const struct map_record *map)
{
	if (!map->build_id.size || *map->path != '/' || ++code->added_maps > MOST_ADDED_MAPS)
		return;
	struct code_map added = { map->start, map->size, map->file_off,
				  g_strconcat(build_id_format(&map->build_id).hex, map->path, NULL),
				  map->build_id };
	g_array_prepend_val(hypervisor_of(code, map->pid)->maps, added);
}

void *hypervisor_code_match(struct hypervisor_code *code, int32_t pid, uint64_t address, const uint8_t *bytes,
			    size_t size)
{
	struct hypervisor *hypervisor = hypervisor_of(code, pid);

	if (has_bytes(hypervisor, address, bytes, size))
		return hypervisor;
	if (g_get_monotonic_time() < hypervisor->next_read_us)
		return NULL;
	read_maps(hypervisor);
	return has_bytes(hypervisor, address, bytes, size) ? hypervisor : NULL;
}

struct code_place hypervisor_code_find(void *context, uint64_t address)
{
	const struct code_map *map = find_map(context, address);
	struct code_place place = { .is_code = map, .binary = map ? binary_of(context, map) : NULL };

	if (place.binary &&
	    !elf_file_address(place.binary->file, address - map->start + map->file_off, &place.address))
		place.binary = NULL;
	return place;
}
