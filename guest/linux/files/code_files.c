#include "guest/linux/files/code_files.h"

#include "guest/linux/files/page_cache.h"
#include "guest/linux/files/perf_maps.h"
#include "guest/unwind/user_stacks.h"
#include "host/perfdata/notes/task_notes.h"

#include <inttypes.h>

enum {
	MAX_FILES = 1 << 16,
	INODE_KEY_WORDS = 4,
};

static struct linux_reader *reader_of(void *files)
{
	return ((struct code_files *)files)->reader;
}

static GBytes *read_cached(void *files, const struct guest_file *file)
{
	GBytes *vdso = reader_of(files)->info->vdso;

	return !file->is_vdso ? open_file_read(reader_of(files), file->cache_key)
	       : vdso	      ? g_bytes_ref(vdso)
			      : NULL;
}

static GArray *digest_cached(void *files, const struct guest_file *file)
{
	return open_file_digest(reader_of(files), file->cache_key);
}

static bool read_process(void *files, const uint64_t *key, uint64_t address, void *buffer, size_t size)
{
	return process_maps_read_memory(reader_of(files), key[KEY_MM], key[KEY_MM_ID], address, buffer, size);
}

static bool stat_cached(void *files, const struct guest_file *file, struct file_status *ret)
{
	struct open_file now = { 0 };
	bool is_there = open_file_stat(reader_of(files), file->cache_key, &now);

	*ret = (struct file_status){ now.size, now.mtime_sec };
	return is_there;
}

static uint64_t read_cached_pages(void *files, const struct guest_file *file, uint64_t first, size_t count,
				  uint8_t *buffer)
{
	uint64_t mapping;

	return page_cache_open(reader_of(files), ((const struct open_file *)file->cache_key)->inode_gva,
			       &mapping)
		       ? page_cache_read_pages(reader_of(files), mapping, first, count, buffer)
		       : 0;
}

/* Takes @key over. */
static struct guest_file *add_file(struct code_files *files, char *key, const char *path,
				   const struct open_file *identity)
{
	struct guest_file *file = user_stacks_add_file(files->guest->user_stacks, path);

	file->size = identity->size;
	file->cache = &files->page_cache;
	file->cache_key = g_memdup2(identity, sizeof(*identity));
	g_hash_table_insert(files->by_key, key, file);
	return file;
}

static struct guest_file *find_perf_map(void *context, const uint64_t *key)
{
	struct code_files *files = context;
	struct linux_reader *reader = files->reader;
	struct open_file identity;
	g_autofree char *path = perf_maps_find(reader, key[KEY_TASK], &identity);

	if (!path || linux_reader_word(reader, key[KEY_TASK] + reader->info->task.task_mm) != key[KEY_MM])
		return NULL;
	g_autofree char *name =
		g_strdup_printf("%s %" PRIx64 " %" PRIx64, path, identity.inode_gva, identity.inode);
	struct guest_file *file = g_hash_table_lookup(files->by_key, name);
	return file || g_hash_table_size(files->by_key) == MAX_FILES
		       ? file
		       : add_file(files, TAKE(name), path, &identity);
}

/* The file outlives the boot, for the stacks that wait for it. */
static void file_forget(void *file)
{
	((struct guest_file *)file)->cache = NULL;
}

void code_files_init(struct code_files *files, struct guest *guest, struct linux_reader *reader)
{
	*files = (struct code_files){ guest,
				      reader,
				      { read_cached, digest_cached, read_process, find_perf_map, stat_cached,
					read_cached_pages, files },
				      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, file_forget) };
	intern_init(&files->inodes, INODE_KEY_WORDS, 1);
}

void code_files_deinit(struct code_files *files)
{
	g_hash_table_unref(files->by_key);
	intern_deinit(&files->inodes);
}

/* NULL if it cannot be read. An inode's number and place are soon reused, so the build id counts too, or else
 * the time of the last write. */
static struct guest_file *identify_file(struct code_files *files, const struct code_area *area,
					const struct open_file *identity)
{
	struct linux_reader *reader = files->reader;
	struct build_id id = area->file_gva ? open_file_build_id(reader, identity) : (struct build_id){ 0 };
	g_autofree char *key = g_strdup_printf("%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %s",
					       identity->inode_gva, identity->inode, identity->size,
					       id.size ? 0 : identity->mtime_sec, build_id_format(&id).hex);
	struct guest_file *file = g_hash_table_lookup(files->by_key, key);

	if (file || g_hash_table_size(files->by_key) == MAX_FILES)
		return file;
	g_autofree char *path = area->file_gva ? open_file_path(reader, area->file_gva)
					       : g_strdup(area->is_vdso ? "[vdso]" : "//anon");
	if (!path)
		return NULL;
	file = add_file(files, TAKE(key), path, identity);
	file->build_id = id;
	file->is_vdso = area->is_vdso;
	file->state = area->file_gva || area->is_vdso ? FILE_UNUSED : FILE_SETTLED;
	if (area->file_gva)
		open_file_add_disk_paths(reader, identity, file->disk_paths);
	guest_put_note(files->guest, guest_note_file(OWN_VM, file->number, path, &id));
	return file;
}

/* An inode that has not changed at all needs no second look at its build id. */
struct guest_file *code_files_find(struct code_files *files, const struct code_area *area)
{
	struct open_file identity = { .size = area->is_vdso };

	if (area->file_gva && !open_file_identify(files->reader, area->file_gva, &identity))
		return NULL;
	if (files->inodes.count == MAX_FILES) {
		intern_deinit(&files->inodes);
		intern_init(&files->inodes, INODE_KEY_WORDS, 1);
	}
	uint32_t id = intern_add(&files->inodes, (uint64_t[]){ identity.inode_gva, identity.inode,
							       identity.size, identity.ctime_ns });
	uint64_t *known = intern_value(&files->inodes, id);
	struct guest_file *file = *known ? intern_pointer(*known) : identify_file(files, area, &identity);
	*known = file && file->build_id.size ? (uintptr_t)file : 0;
	return file;
}
