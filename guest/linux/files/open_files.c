#include "guest/linux/files/open_files.h"

#include "guest/linux/files/page_cache.h"
#include "guest/unwind/guest_file.h"
#include "host/base/clock.h"

#include <elf.h>

enum {
	MAX_PATH_STEPS = 128,
	LONGEST_NAME = 255,
};

bool open_file_read_inode(struct linux_reader *reader, uint64_t inode_gva, struct open_file *ret)
{
	const struct process_offsets *at = &reader->info->process;
	struct linux_object inode;

	ret->inode_gva = inode_gva;
	if (!linux_reader_object(reader, ret->inode_gva,
				 MAX(MAX(at->i_ino, at->i_size), MAX(at->i_mtime, at->i_ctime_nsec)), &inode))
		return false;
	ret->inode = linux_object_word(&inode, at->i_ino);
	ret->size = linux_object_word(&inode, at->i_size);
	ret->mtime_sec = linux_object_word(&inode, at->i_mtime);
	ret->ctime_ns = linux_object_word(&inode, at->i_ctime) * SECOND_NS +
			(uint32_t)linux_object_word(&inode, at->i_ctime_nsec);
	return true;
}

bool open_file_identify(struct linux_reader *reader, uint64_t file_gva, struct open_file *ret)
{
	return open_file_read_inode(reader,
				    linux_reader_word(reader, file_gva + reader->info->process.f_inode), ret);
}

static bool prepend_name(struct linux_reader *reader, const struct linux_object *dentry, GString *path)
{
	const struct process_offsets *at = &reader->info->process;
	uint32_t size = (uint32_t)linux_object_word(dentry, at->d_name_len);
	char name[LONGEST_NAME + 2] = "/";

	if (!size || size > LONGEST_NAME ||
	    !linux_reader_read(reader, linux_object_word(dentry, at->d_name), name + 1, size) ||
	    strlen(name + 1) != size)
		return false;
	g_string_prepend(path, name + (name[1] == '/'));
	return true;
}

/* Follows d_parent, and from the root of each mount goes on at its mnt_mountpoint. @mount may be 0. */
static char *climb(struct linux_reader *reader, uint64_t mount, uint64_t dentry)
{
	const struct process_offsets *at = &reader->info->process;
	uint32_t last = MAX(at->d_parent, MAX(at->d_name, at->d_name_len));
	uint64_t root = linux_reader_word(reader, mount + at->mnt_root);
	g_autoptr(GString) path = g_string_new(NULL);
	struct linux_object object;

	for (int step = 0; step < MAX_PATH_STEPS && path->len < PATH_MAX; step++) {
		if (dentry == root) {
			uint64_t parent = linux_reader_word(reader, mount + at->mnt_parent);
			if (parent == mount)
				return path->len ? g_string_free(TAKE(path), FALSE) : NULL;
			dentry = linux_reader_word(reader, mount + at->mnt_mountpoint);
			mount = parent;
			root = linux_reader_word(reader, mount + at->mnt_root);
			continue;
		}
		if (!linux_reader_object(reader, dentry, last, &object))
			return NULL;
		uint64_t parent = linux_object_word(&object, at->d_parent);
		/* A file with no directory, such as a memfd, is its own parent. */
		if ((parent != dentry || !path->len) && !prepend_name(reader, &object, path))
			return NULL;
		if (parent == dentry)
			return g_string_free(TAKE(path), FALSE);
		dentry = parent;
	}
	return NULL;
}

char *open_file_path(struct linux_reader *reader, uint64_t file_gva)
{
	const struct process_offsets *at = &reader->info->process;

	return climb(reader, linux_reader_word(reader, file_gva + at->f_path_mnt) - at->mnt,
		     linux_reader_word(reader, file_gva + at->f_path_dentry));
}

void open_file_add_disk_paths(struct linux_reader *reader, const struct open_file *file, GPtrArray *paths)
{
	const struct process_offsets *at = &reader->info->process;
	uint64_t dentry = linux_reader_word(reader, file->inode_gva + at->i_dentry) - at->d_alias;
	uint64_t sb = linux_reader_word(reader, file->inode_gva + at->i_sb);
	uint64_t mounts[] = { 0, 0 };

	/* From Linux 6.18 s_mounts points to the first mount itself, and not to its place in a list. */
	if (at->s_mounts != NO_OFFSET)
		mounts[0] = linux_reader_word(reader, sb + at->s_mounts) -
			    (at->mnt_instance == NO_OFFSET ? 0 : at->mnt_instance);
	for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++) {
		g_autofree char *path = climb(reader, mounts[i], dentry);
		if (path && !g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL))
			g_ptr_array_add(paths, TAKE(path));
	}
}

struct build_id open_file_build_id(struct linux_reader *reader, const struct open_file *file)
{
	uint8_t page[GUEST_PAGE];
	struct build_id id = { 0 };
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (!page_cache_read_first(reader, file->inode_gva, page) || memcmp(page, ELFMAG, SELFMAG) != 0 ||
	    page[EI_CLASS] != ELFCLASS64)
		return id;
	memcpy(&header, page, sizeof(header));
	for (uint64_t i = 0, at = header.e_phoff;
	     !id.size && i < header.e_phnum && at <= sizeof(page) - sizeof(segment);
	     i++, at += sizeof(segment)) {
		memcpy(&segment, page + at, sizeof(segment));
		if (segment.p_type == PT_NOTE && segment.p_offset < sizeof(page))
			id = build_id_from_notes(page + segment.p_offset,
						 MIN(segment.p_filesz, sizeof(page) - segment.p_offset));
	}
	return id;
}

static bool is_unchanged(struct linux_reader *reader, const struct open_file *file)
{
	struct open_file now;

	return open_file_read_inode(reader, file->inode_gva, &now) && now.inode == file->inode &&
	       now.size == file->size && now.mtime_sec == file->mtime_sec;
}

bool open_file_stat(struct linux_reader *reader, const struct open_file *file, struct open_file *ret)
{
	const struct process_offsets *at = &reader->info->process;

	return open_file_read_inode(reader, file->inode_gva, ret) && ret->inode == file->inode &&
	       ((uint32_t)linux_reader_word(reader, file->inode_gva + at->i_nlink) ||
		linux_reader_word(reader, file->inode_gva + at->i_dentry));
}

GBytes *open_file_read(struct linux_reader *reader, const struct open_file *file)
{
	if (!file->size || file->size > MAX_CACHED_FILE_SIZE || !is_unchanged(reader, file))
		return NULL;
	g_autofree uint8_t *bytes = g_malloc(file->size);
	if (!page_cache_read(reader, file->inode_gva, bytes, file->size) || !is_unchanged(reader, file))
		return NULL;
	return g_bytes_new_take(TAKE(bytes), file->size);
}

GArray *open_file_digest(struct linux_reader *reader, const struct open_file *file)
{
	GArray *digests = page_digests_create();
	g_autofree uint8_t *batch = g_malloc((size_t)PAGE_BATCH * GUEST_PAGE);
	uint64_t mapping, pages = (MIN(file->size, MAX_CACHED_FILE_SIZE) + GUEST_PAGE - 1) / GUEST_PAGE;

	if (!page_cache_open(reader, file->inode_gva, &mapping))
		return digests;
	for (uint64_t first = 0; first < pages; first += PAGE_BATCH) {
		uint64_t found =
			page_cache_read_pages(reader, mapping, first, MIN(pages - first, PAGE_BATCH), batch);
		for (uint64_t i = 0, offset = first * GUEST_PAGE; i < PAGE_BATCH; i++, offset += GUEST_PAGE) {
			if (found >> i & 1)
				page_digests_add(digests, offset, batch + i * GUEST_PAGE,
						 MIN(file->size - offset, GUEST_PAGE));
		}
	}
	if (!is_unchanged(reader, file))
		g_array_set_size(digests, 0);
	return digests;
}
