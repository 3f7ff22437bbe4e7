/*
 * All that is needed to follow a running Linux kernel's stacks and processes. It is made once for each boot
 * and set of modules, never changes, and is shared between threads.
 */
#pragma once

#include "guest/linux/functions.h"
#include "guest/linux/image.h"
#include "guest/linux/orc.h"
#include "guest/linux/task_offsets.h"
#include "host/base/build_id.h"

/* Offsets in bytes, or NO_OFFSET for the few that a kernel may lack. */
struct process_offsets {
	uint32_t mm_users, mm_vdso, mm_tree, mm_list;
	uint32_t area_start, area_end, area_mm, area_flags, area_page, area_file, area_next;
	uint32_t file_mount, file_entry, file_inode;
	uint32_t entry_parent, entry_name, entry_name_size, entry_alias;
	uint32_t mount_inner, mount_root, mount_parent, mount_point, mount_sibling, system_mounts;
	uint32_t inode_number, inode_size, inode_mtime, inode_entries, inode_system, inode_cache;
	uint32_t cache_head, node_slots, page_cache, page_index;
	uint32_t page_size, page_valid_bit;
};

struct cpu_area {
	uint32_t apic_id;
	uint64_t offset;
};

struct linux_kernel_info {
	int32_t pid;
	struct build_id build_id;
	uint64_t start_gva, end_gva;
	GArray *slots; /* struct ram_slot */
	uint64_t trampoline_gpa, table_gpa, top_table_gpa, jiffies_gpa;
	uint32_t levels;
	uint64_t direct_start, direct_end,
		pages_start; /* The map of all RAM, and the array of struct page. */
	uint32_t stack_size, stack_padding;
	struct task_offsets task;
	struct process_offsets process;
	GArray *cpus; /* struct cpu_area */
	struct orc_tables orc;
	struct function_index functions;
	GBytes *vdso; /* Or NULL. */
};

/* @image has its modules' lines too. The error says what the kernel lacks. */
struct error *linux_kernel_info_create(struct kernel_space *space, const struct linux_image *image,
				       struct linux_kernel_info **ret);
struct linux_kernel_info *linux_kernel_info_share(struct linux_kernel_info *info);
void linux_kernel_info_destroy(struct linux_kernel_info *info); /* Gives up one share. */
DEFINE_RELEASE(linux_kernel_info)
