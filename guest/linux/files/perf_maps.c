#include "guest/linux/files/perf_maps.h"

#include "host/base/clock.h"

#include <linux/magic.h>
#include <sys/stat.h>

enum {
	MOST_ENTRIES = 1 << 14,
	MOST_MOUNTS = 1 << 10,
	MOST_STACKED_MOUNTS = 8,
	DEEPEST_PID_NAMESPACE = 32,
	LONGEST_NAME = 32,
};

struct path {
	uint64_t mount, dentry;
};

static uint32_t read_u32(struct linux_reader *reader, uint64_t gva)
{
	return (uint32_t)linux_reader_word(reader, gva);
}

/* A name that was deleted or renamed can still be listed, with no inode or with no links. */
static uint64_t find_child(struct linux_reader *reader, uint64_t parent, const char *name)
{
	const struct process_offsets *at = &reader->info->process;
	uint32_t last = MAX(MAX(at->d_sibling, at->d_inode), MAX(at->d_name, at->d_parent));
	uint64_t head = parent + at->d_children, link = linux_reader_word(reader, head);
	struct linux_object child;
	char text[LONGEST_NAME];

	for (int i = 0; i < MOST_ENTRIES && link && link != head;
	     i++, link = linux_object_word(&child, at->d_sibling)) {
		if (!linux_reader_object(reader, link - at->d_sibling, last, &child) ||
		    linux_object_word(&child, at->d_parent) != parent)
			break;
		uint64_t inode = linux_object_word(&child, at->d_inode);
		if (inode && (uint32_t)linux_object_word(&child, at->d_name_len) == strlen(name) &&
		    linux_reader_read(reader, linux_object_word(&child, at->d_name), text, strlen(name)) &&
		    !memcmp(text, name, strlen(name)) && read_u32(reader, inode + at->i_nlink))
			return link - at->d_sibling;
	}
	return 0;
}

/* Returns whether something is mounted there. */
static bool enter_mount(struct linux_reader *reader, struct path *path)
{
	const struct process_offsets *at = &reader->info->process;
	uint64_t head = path->mount + at->mnt_mounts, link = linux_reader_word(reader, head);

	for (int i = 0; i < MOST_MOUNTS && link && link != head;
	     i++, link = linux_reader_word(reader, link)) {
		uint64_t mount = link - at->mnt_child;
		if (linux_reader_word(reader, mount + at->mnt_mountpoint) == path->dentry) {
			*path = (struct path){ mount, linux_reader_word(reader, mount + at->mnt_root) };
			return true;
		}
	}
	return false;
}

static bool descend(struct linux_reader *reader, struct path *path, const char *name)
{
	path->dentry = find_child(reader, path->dentry, name);
	for (int i = 0; path->dentry && i < MOST_STACKED_MOUNTS && enter_mount(reader, path); i++)
		continue;
	return path->dentry;
}

/* overlayfs keeps a written file's data in its upper layer. That entry directly follows its own inode. */
static uint64_t inode_with_data(struct linux_reader *reader, uint64_t dentry)
{
	const struct process_offsets *at = &reader->info->process;
	uint64_t inode = linux_reader_word(reader, dentry + at->d_inode);

	if (linux_reader_word(reader, linux_reader_word(reader, inode + at->i_sb) + at->s_magic) !=
	    OVERLAYFS_SUPER_MAGIC)
		return inode;
	uint64_t upper = linux_reader_word(reader, inode + at->sizeof_inode);
	return read_u32(reader, upper + at->d_name_len) == read_u32(reader, dentry + at->d_name_len)
		       ? linux_reader_word(reader, upper + at->d_inode)
		       : 0;
}

/* Anyone may write to /tmp, and an earlier process with that pid may have left its own map there. */
static bool belongs_to(struct linux_reader *reader, const struct open_file *file, uint64_t leader)
{
	const struct linux_kernel_info *info = reader->info;
	const struct process_offsets *at = &info->process;
	uint32_t owner = read_u32(reader, file->inode_gva + at->i_uid);

	if (!S_ISREG(read_u32(reader, file->inode_gva + at->i_mode)) ||
	    (owner &&
	     owner != read_u32(reader, linux_reader_word(reader, leader + at->task_cred) + at->cred_euid)))
		return false;
	if ((int32_t)read_u32(reader, file->inode_gva + at->i_writecount) > 0)
		return true;
	uint64_t start_ns = linux_reader_word(reader, info->boot_time_gva) +
			    linux_reader_word(reader, leader + at->start_time);
	/* Files are dated by a clock that lags by a tick. */
	return info->boot_time_gva && file->mtime_sec >= (start_ns - SECOND_NS / 50) / SECOND_NS;
}

char *perf_maps_find(struct linux_reader *reader, uint64_t task_gva, struct open_file *ret)
{
	const struct process_offsets *at = &reader->info->process;
	uint64_t leader = linux_reader_word(reader, task_gva + at->group_leader);
	uint64_t pid = linux_reader_word(reader, leader + at->thread_pid),
		 fs = linux_reader_word(reader, task_gva + at->task_fs);
	uint64_t level = read_u32(reader, pid + at->pid_level);
	struct path path = { linux_reader_word(reader, fs + at->fs_mnt) - at->mnt,
			     linux_reader_word(reader, fs + at->fs_dentry) };
	g_autofree char *name = g_strdup_printf(
		"perf-%u.map", read_u32(reader, pid + at->pid_numbers + level * at->sizeof_upid));

	return level <= DEEPEST_PID_NAMESPACE && descend(reader, &path, "tmp") &&
			       descend(reader, &path, name) &&
			       open_file_read_inode(reader, inode_with_data(reader, path.dentry), ret) &&
			       belongs_to(reader, ret, leader)
		       ? g_strconcat("/tmp/", name, NULL)
		       : NULL;
}
