/* The files that a Linux guest has mapped:
 * their paths, and their contents as far as its page cache has them. */
#pragma once

#include "guest/linux/reader.h"
#include "guest/memory/page_digests.h"

struct open_file {
	uint64_t inode_gva, inode, size, mtime_sec, ctime_ns;
};

bool open_file_identify(struct linux_reader *reader, uint64_t file_gva, struct open_file *ret);
bool open_file_read_inode(struct linux_reader *reader, uint64_t inode_gva, struct open_file *ret);
/* As it is now. Fails once it has been deleted, and nobody has it open. */
bool open_file_stat(struct linux_reader *reader, const struct open_file *file, struct open_file *ret);

/* As its process's mount namespace shows it, or NULL. The caller frees it. */
char *open_file_path(struct linux_reader *reader, uint64_t file_gva);
/*
 * Adds to @paths, which owns them, those that it may have on the guest's disks. A container's files are there
 * under their layer's directory.
 */
void open_file_add_disk_paths(struct linux_reader *reader, const struct open_file *file, GPtrArray *paths);

/* From the notes in its first page. */
struct build_id open_file_build_id(struct linux_reader *reader, const struct open_file *file);

/* All of it, or NULL if a page is not cached. Nothing is asked of the guest. */
GBytes *open_file_read(struct linux_reader *reader, const struct open_file *file);

/* The pages of it that are cached, by which a copy can be told from another build. See page_digests.h. */
GArray *open_file_digest(struct linux_reader *reader, const struct open_file *file);
