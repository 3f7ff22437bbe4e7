/*
 * All that is needed to follow a running Linux kernel's stacks and processes. It is made once for each boot
 * and set of modules, and never changes.
 */
#pragma once

#include "guest/capture/capture.h"
#include "guest/capture/cpu_area.h"
#include "guest/linux/survey.h"
#include "host/base/build_id.h"
#include "host/base/warnings.h"

/* Members' offsets in bytes, or NO_OFFSET for the few that a kernel may lack. */
struct process_offsets {
	uint32_t mm_users, exe_file, context_vdso, ma_root, mmap; /* struct mm_struct */
	uint32_t vm_start, vm_end, vm_mm, vm_flags, vm_pgoff, vm_file, vm_next;
	uint32_t f_path_mnt, f_path_dentry, f_inode;
	uint32_t d_parent, d_name, d_name_len, d_alias;
	uint32_t mnt, mnt_root, mnt_parent, mnt_mountpoint, mnt_instance; /* struct mount */
	uint32_t s_mounts;
	uint32_t i_ino, i_size, i_mtime, i_ctime, i_ctime_nsec, i_dentry, i_sb, i_mapping;
	uint32_t xa_head; /* In struct address_space. */
	uint32_t xa_node_slots, page_mapping, page_index;
	uint32_t cgrp_links; /* struct css_set */
	uint32_t cgrp_link, link_cgrp; /* struct cgrp_cset_link */
	uint32_t kn_name, kn_parent, kn_priv;
	/* These lead to a process's perf map. */
	uint32_t task_fs, task_cred, group_leader, thread_pid, start_time, fs_mnt, fs_dentry, cred_euid;
	uint32_t pid_level, pid_numbers, sizeof_upid, sizeof_inode;
	uint32_t d_children, d_sibling, d_inode, mnt_mounts, mnt_child;
	uint32_t i_mode, i_uid, i_nlink, i_writecount, s_magic;
	uint32_t saved_sp; /* In struct task_struct: that of a thread which is off its CPU. */
	uint32_t sizeof_page, pg_uptodate; /* Not offsets: the second is a bit's number in page.flags. */
};

struct linux_kernel_info {
	const struct guest_arch *arch;
	struct build_id build_id;
	uint64_t start_gva, end_gva; /* Of the image. */
	struct page_root image_table,
		top_table; /* They map the image and the modules, and all of the kernel. */
	uint64_t jiffies_gpa;
	uint64_t boot_time_gva; /* Has the time of day at which its monotonic clock was 0. Or is 0. */
	uint64_t direct_start,
		direct_end; /* The direct map of all RAM. It would have address 0 at its start. */
	uint64_t vmemmap; /* The array of struct page, likewise. */
	uint32_t stack_size, stack_padding; /* THREAD_SIZE and TOP_OF_KERNEL_STACK_PADDING. */
	struct task_offsets task;
	struct process_offsets process;
	GArray *cpus; /* struct cpu_area */
	void *unwind_tables; /* The architecture's. */
	GBytes *vdso; /* Or NULL. */
	struct error
		*no_tasks; /* Why its tasks cannot be found, or NULL. Then only its own stacks are unwound. */
	struct error *no_stacks; /* Why those cannot be, or NULL. */
	/* These are NULL unless they were asked for, and its tasks can be found. */
	struct thread_layout *threads;
	struct error *no_threads;
	struct device_layout *devices;
};

/* The image must have its modules' symbols too. */
struct linux_kernel_info *linux_kernel_info_create(const struct kernel_survey *survey);
void linux_kernel_info_destroy(struct linux_kernel_info *info);
DEFINE_RELEASE(linux_kernel_info)

/* The table at @table_gva, which is a process's. */
static inline struct page_root linux_kernel_info_user_table(const struct linux_kernel_info *info,
							    uint64_t table_gva)
{
	return (struct page_root){ table_gva - info->direct_start, info->top_table.shape };
}

/* Says what its samples will lack, if anything. */
void linux_kernel_info_tell_limits(const struct linux_kernel_info *info, const struct warnings *limits);

/* What the BPF program needs to find the current task. The generation is left at 0. */
struct guest_settings linux_kernel_info_settings(const struct linux_kernel_info *info);
