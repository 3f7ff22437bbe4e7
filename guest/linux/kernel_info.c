#include "guest/linux/kernel_info.h"

#include "guest/linux/devices.h"
#include "guest/linux/linux_arch.h"
#include "guest/linux/threads/thread_layout.h"

static const struct wanted_offset offsets[] = {
	{ TASK_OFFSET(task_pid), "task_struct.pid" },
	{ TASK_OFFSET(task_tgid), "task_struct.tgid" },
	{ TASK_OFFSET(task_comm), "task_struct.comm" },
	{ TASK_OFFSET(task_mm), "task_struct.mm" },
	{ TASK_OFFSET(task_stack), "task_struct.stack" },
	{ TASK_OFFSET(task_cgroups), "task_struct.cgroups", true },
	{ TASK_OFFSET(dfl_cgrp), "css_set.dfl_cgrp", true },
	{ TASK_OFFSET(cgroup_kn), "cgroup.kn", true },
	{ TASK_OFFSET(kn_id), "kernfs_node.id", true },
	{ TASK_OFFSET(mm_pgd), "mm_struct.pgd" },
	{ TASK_OFFSET(mm_exec_vm), "mm_struct.exec_vm" },
	{ TASK_OFFSET(mm_start_stack), "mm_struct.start_stack" },
	{ PROCESS_OFFSET(mm_users), "mm_struct.mm_users" },
	{ PROCESS_OFFSET(context_vdso), "mm_struct.context.vdso" },
	{ PROCESS_OFFSET(exe_file), "mm_struct.exe_file" },
	{ PROCESS_OFFSET(ma_root), "mm_struct.mm_mt.ma_root", true },
	{ PROCESS_OFFSET(mmap), "mm_struct.mmap", true },
	{ PROCESS_OFFSET(vm_start), "vm_area_struct.vm_start" },
	{ PROCESS_OFFSET(vm_end), "vm_area_struct.vm_end" },
	{ PROCESS_OFFSET(vm_mm), "vm_area_struct.vm_mm" },
	{ PROCESS_OFFSET(vm_flags), "vm_area_struct.vm_flags" },
	{ PROCESS_OFFSET(vm_pgoff), "vm_area_struct.vm_pgoff" },
	{ PROCESS_OFFSET(vm_file), "vm_area_struct.vm_file" },
	{ PROCESS_OFFSET(vm_next), "vm_area_struct.vm_next", true },
	{ PROCESS_OFFSET(f_path_mnt), "file.f_path.mnt" },
	{ PROCESS_OFFSET(f_path_dentry), "file.f_path.dentry" },
	{ PROCESS_OFFSET(f_inode), "file.f_inode" },
	{ PROCESS_OFFSET(d_parent), "dentry.d_parent" },
	{ PROCESS_OFFSET(d_name), "dentry.d_name.name" },
	{ PROCESS_OFFSET(d_name_len), "dentry.d_name.len" },
	{ PROCESS_OFFSET(d_alias), "dentry.d_u.d_alias|dentry.d_alias" },
	{ PROCESS_OFFSET(mnt), "mount.mnt" },
	{ PROCESS_OFFSET(mnt_root), "mount.mnt.mnt_root" },
	{ PROCESS_OFFSET(mnt_parent), "mount.mnt_parent" },
	{ PROCESS_OFFSET(mnt_mountpoint), "mount.mnt_mountpoint" },
	{ PROCESS_OFFSET(mnt_instance), "mount.mnt_instance", true },
	{ PROCESS_OFFSET(s_mounts), "super_block.s_mounts", true },
	{ PROCESS_OFFSET(i_ino), "inode.i_ino" },
	{ PROCESS_OFFSET(i_size), "inode.i_size" },
	{ PROCESS_OFFSET(i_mtime), "inode.i_mtime.tv_sec|inode.__i_mtime.tv_sec|inode.i_mtime_sec" },
	{ PROCESS_OFFSET(i_ctime), "inode.i_ctime.tv_sec|inode.__i_ctime.tv_sec|inode.i_ctime_sec" },
	{ PROCESS_OFFSET(i_ctime_nsec), "inode.i_ctime.tv_nsec|inode.__i_ctime.tv_nsec|inode.i_ctime_nsec" },
	{ PROCESS_OFFSET(i_dentry), "inode.i_dentry" },
	{ PROCESS_OFFSET(i_sb), "inode.i_sb" },
	{ PROCESS_OFFSET(i_mapping), "inode.i_mapping" },
	{ PROCESS_OFFSET(xa_head), "address_space.i_pages.xa_head", true },
	{ PROCESS_OFFSET(xa_node_slots), "xa_node.slots", true },
	{ PROCESS_OFFSET(page_mapping), "page.mapping" },
	{ PROCESS_OFFSET(page_index), "page.index|page.__folio_index" },
	{ PROCESS_OFFSET(cgrp_links), "css_set.cgrp_links", true },
	{ PROCESS_OFFSET(cgrp_link), "cgrp_cset_link.cgrp_link", true },
	{ PROCESS_OFFSET(link_cgrp), "cgrp_cset_link.cgrp", true },
	{ PROCESS_OFFSET(kn_name), "kernfs_node.name", true },
	{ PROCESS_OFFSET(kn_parent), "kernfs_node.parent|kernfs_node.__parent", true },
	{ PROCESS_OFFSET(kn_priv), "kernfs_node.priv", true },
	{ PROCESS_OFFSET(task_fs), "task_struct.fs", true },
	{ PROCESS_OFFSET(task_cred), "task_struct.cred", true },
	{ PROCESS_OFFSET(group_leader), "task_struct.group_leader", true },
	{ PROCESS_OFFSET(thread_pid), "task_struct.thread_pid", true },
	{ PROCESS_OFFSET(start_time), "task_struct.start_time", true },
	{ PROCESS_OFFSET(fs_mnt), "fs_struct.root.mnt", true },
	{ PROCESS_OFFSET(fs_dentry), "fs_struct.root.dentry", true },
	{ PROCESS_OFFSET(cred_euid), "cred.euid", true },
	{ PROCESS_OFFSET(pid_level), "pid.level", true },
	{ PROCESS_OFFSET(pid_numbers), "pid.numbers", true },
	{ PROCESS_OFFSET(d_children), "dentry.d_children|dentry.d_subdirs", true },
	{ PROCESS_OFFSET(d_sibling), "dentry.d_sib|dentry.d_child", true },
	{ PROCESS_OFFSET(d_inode), "dentry.d_inode", true },
	{ PROCESS_OFFSET(mnt_mounts), "mount.mnt_mounts", true },
	{ PROCESS_OFFSET(mnt_child), "mount.mnt_child", true },
	{ PROCESS_OFFSET(i_mode), "inode.i_mode", true },
	{ PROCESS_OFFSET(i_uid), "inode.i_uid", true },
	{ PROCESS_OFFSET(i_nlink), "inode.i_nlink", true },
	{ PROCESS_OFFSET(i_writecount), "inode.i_writecount", true },
	{ PROCESS_OFFSET(s_magic), "super_block.s_magic", true },
	{ 0 },
};

/* Before Linux 6.13 the kernel's own timekeeper lies in a structure with no name, but it has a copy. */
static uint64_t find_boot_time(const struct kernel_survey *survey)
{
	static const char *const places[][2] = { { "timekeeper_data", "tk_data.timekeeper.offs_real" },
						 { "tk_core", "tk_data.timekeeper.offs_real" },
						 { "shadow_timekeeper", "timekeeper.offs_real" } };

	for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
		uint32_t offset = linux_types_offset(survey->image->types, places[i][1]);
		uint64_t gva = offset == NO_OFFSET ? 0 : survey_symbol(survey, places[i][0]);
		if (gva)
			return gva + offset;
	}
	return 0;
}

static struct error *find_tasks(const struct kernel_survey *survey, struct linux_kernel_info *info)
{
	struct linux_image *image = survey->image;
	const struct linux_arch *arch = image->arch->linux_arch;

	if (!arch->find_top_table(survey, &info->top_table))
		return error_new("its kernel was built without CONFIG_KALLSYMS_ALL");
	if (!image->types)
		return error_new("its kernel has no BTF");
	TRY(survey_offsets(survey, offsets, info));
	TRY(survey_offsets(survey, arch->offsets, info));
	info->process.sizeof_page = MAX(linux_types_size(image->types, "page"), 1);
	info->process.sizeof_upid = linux_types_size(image->types, "upid");
	info->process.sizeof_inode = linux_types_size(image->types, "inode");
	info->boot_time_gva = find_boot_time(survey);
	info->process.pg_uptodate = linux_types_constant(image->types, "pageflags.PG_uptodate") % 64;
	TRY(arch->find_cpus(survey, info));
	info->vdso = arch->read_vdso(survey);
	return NULL;
}

struct linux_kernel_info *linux_kernel_info_create(const struct kernel_survey *survey)
{
	struct linux_kernel_info *info = g_new0(struct linux_kernel_info, 1);
	struct linux_image *image = survey->image;
	const struct linux_arch *arch = image->arch->linux_arch;

	info->arch = image->arch;
	info->build_id = linux_image_build_id(image);
	info->start_gva = image->start_gva;
	info->end_gva = image->end_gva;
	info->image_table = survey->space->root;
	info->cpus = g_array_new(FALSE, FALSE, sizeof(struct cpu_area));
	info->jiffies_gpa =
		image->jiffies_gva ? page_walker_translate(survey->space, image->jiffies_gva).gpa : 0;
	arch->read_memory_layout(survey, info);
	info->no_tasks = find_tasks(survey, info);
	info->no_stacks = arch->unwind_tables_create(survey, &info->unwind_tables);
	if (survey->extras.threads && !info->no_tasks)
		info->no_threads = thread_layout_create(survey, info, &info->threads);
	if (survey->extras.devices && !info->no_tasks)
		info->devices = device_layout_create(survey);
	return info;
}

void linux_kernel_info_tell_limits(const struct linux_kernel_info *info, const struct warnings *limits)
{
	if (info->no_tasks && info->no_stacks)
		warnings_add(limits, "its samples will have no stacks or processes: %s, and %s",
			     error_message(info->no_tasks), error_message(info->no_stacks));
	else if (info->no_tasks)
		warnings_add(limits, "its samples will have no processes or user stacks: %s",
			     error_message(info->no_tasks));
	else if (info->no_stacks)
		warnings_add(limits, "its samples in the kernel will have no stacks: %s",
			     error_message(info->no_stacks));
}

struct guest_settings linux_kernel_info_settings(const struct linux_kernel_info *info)
{
	return (struct guest_settings){
		.top_table_gpa = info->top_table.gpa,
		.jiffies_gpa = info->jiffies_gpa,
		.direct_start = info->direct_start,
		.direct_end = info->direct_end,
		.paging = info->top_table.shape,
		.stack_size = info->stack_size,
		.stack_padding = info->stack_padding,
		.has_tasks = !info->no_tasks,
		.offsets = info->task,
	};
}

void linux_kernel_info_destroy(struct linux_kernel_info *info)
{
	g_array_unref(info->cpus);
	if (info->unwind_tables)
		info->arch->linux_arch->unwind_tables_destroy(info->unwind_tables);
	error_destroy(info->no_tasks);
	error_destroy(info->no_stacks);
	error_destroy(info->no_threads);
	thread_layout_release(&info->threads);
	g_free(info->devices);
	g_bytes_unref(info->vdso);
	g_free(info);
}
