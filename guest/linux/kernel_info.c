#include "guest/linux/kernel_info.h"

#include "host/symbols/kernel/kallsyms_tables.h"

/* Where they are in a kernel that does not move them. */
#define DIRECT_START 0xffff888000000000ULL
#define DIRECT_END 0xffffc90000000000ULL
#define PAGES_START 0xffffea0000000000ULL

enum {
	MAX_CPUS = 8192,
	MAX_VDSO_SIZE = 1 << 20,
	MAX_MODULES = 4096,
	STACK_SIZE = 16384,
	FRED_PADDING = 16,
};

struct survey {
	struct kernel_space *space;
	const struct linux_image *image;
	struct linux_kernel_info *info;
};

#define TASK(field) offsetof(struct linux_kernel_info, task.field)
#define PROCESS(field) offsetof(struct linux_kernel_info, process.field)

static const struct wanted_offset {
	size_t field;
	const char *paths;
	bool optional;
} wanted_offsets[] = {
	{ TASK(task_pid), "task_struct.pid" },
	{ TASK(task_tgid), "task_struct.tgid" },
	{ TASK(task_comm), "task_struct.comm" },
	{ TASK(task_mm), "task_struct.mm" },
	{ TASK(task_stack), "task_struct.stack" },
	{ TASK(mm_pgd), "mm_struct.pgd" },
	{ TASK(mm_ctx_id), "mm_struct.context.ctx_id" },
	{ TASK(mm_tlb_gen), "mm_struct.context.tlb_gen" },
	{ TASK(mm_exec_vm), "mm_struct.exec_vm" },
	{ TASK(mm_start_stack), "mm_struct.start_stack" },
	{ PROCESS(mm_users), "mm_struct.mm_users" },
	{ PROCESS(mm_vdso), "mm_struct.context.vdso" },
	{ PROCESS(mm_tree), "mm_struct.mm_mt.ma_root", true },
	{ PROCESS(mm_list), "mm_struct.mmap", true },
	{ PROCESS(area_start), "vm_area_struct.vm_start" },
	{ PROCESS(area_end), "vm_area_struct.vm_end" },
	{ PROCESS(area_mm), "vm_area_struct.vm_mm" },
	{ PROCESS(area_flags), "vm_area_struct.vm_flags" },
	{ PROCESS(area_page), "vm_area_struct.vm_pgoff" },
	{ PROCESS(area_file), "vm_area_struct.vm_file" },
	{ PROCESS(area_next), "vm_area_struct.vm_next", true },
	{ PROCESS(file_mount), "file.f_path.mnt" },
	{ PROCESS(file_entry), "file.f_path.dentry" },
	{ PROCESS(file_inode), "file.f_inode" },
	{ PROCESS(entry_parent), "dentry.d_parent" },
	{ PROCESS(entry_name), "dentry.d_name.name" },
	{ PROCESS(entry_name_size), "dentry.d_name.len" },
	{ PROCESS(entry_alias), "dentry.d_u.d_alias|dentry.d_alias" },
	{ PROCESS(mount_inner), "mount.mnt" },
	{ PROCESS(mount_root), "mount.mnt.mnt_root" },
	{ PROCESS(mount_parent), "mount.mnt_parent" },
	{ PROCESS(mount_point), "mount.mnt_mountpoint" },
	{ PROCESS(mount_sibling), "mount.mnt_instance", true },
	{ PROCESS(system_mounts), "super_block.s_mounts", true },
	{ PROCESS(inode_number), "inode.i_ino" },
	{ PROCESS(inode_size), "inode.i_size" },
	{ PROCESS(inode_mtime), "inode.i_mtime.tv_sec|inode.__i_mtime.tv_sec|inode.i_mtime_sec" },
	{ PROCESS(inode_entries), "inode.i_dentry" },
	{ PROCESS(inode_system), "inode.i_sb" },
	{ PROCESS(inode_cache), "inode.i_mapping" },
	{ PROCESS(cache_head), "address_space.i_pages.xa_head", true },
	{ PROCESS(node_slots), "xa_node.slots", true },
	{ PROCESS(page_cache), "page.mapping" },
	{ PROCESS(page_index), "page.index|page.__folio_index" },
};

static uint64_t symbol(const struct survey *survey, const char *name)
{
	return kallsyms_text_lookup(survey->image->kallsyms->str, name);
}

static uint64_t word_at(const struct survey *survey, uint64_t gva)
{
	uint64_t word = 0;

	kernel_space_read(survey->space, gva, &word, sizeof(word));
	return word;
}

static uint64_t variable(const struct survey *survey, const char *name, uint64_t if_absent)
{
	uint64_t gva = symbol(survey, name);
	return gva ? word_at(survey, gva) : if_absent;
}

static struct error *find_offsets(const struct survey *survey)
{
	const struct btf *types = survey->image->types;
	struct process_offsets *process = &survey->info->process;

	for (size_t i = 0; i < G_N_ELEMENTS(wanted_offsets); i++) {
		uint32_t offset = linux_types_offset(types, wanted_offsets[i].paths);
		if (offset == NO_OFFSET && !wanted_offsets[i].optional)
			return error_new("its kernel's BTF has no %s", wanted_offsets[i].paths);
		memcpy((char *)survey->info + wanted_offsets[i].field, &offset, sizeof(offset));
	}
	process->page_size = MAX(linux_types_size(types, "page"), 1);
	process->page_valid_bit = linux_types_constant(types, "pageflags", "PG_uptodate") % 64;
	return NULL;
}

/* From Linux 6.2 to 6.14 the hottest per-CPU variables were members of one. */
static uint64_t per_cpu_variable(const struct survey *survey, const char *name)
{
	g_autofree char *path = g_strconcat("pcpu_hot.", name, NULL);
	uint32_t offset = linux_types_offset(survey->image->types, path);

	return offset == NO_OFFSET ? symbol(survey, name) : symbol(survey, "pcpu_hot") + offset;
}

static struct error *find_memory_layout(const struct survey *survey)
{
	struct linux_kernel_info *info = survey->info;
	uint64_t top_table = symbol(survey, "init_top_pgt"), stack_end = symbol(survey, "__end_init_task");

	if (!top_table)
		return error_new("its kernel was built without CONFIG_KALLSYMS_ALL");
	info->top_table_gpa = kernel_space_translate(survey->space, top_table).gpa;
	info->jiffies_gpa = kernel_space_translate(survey->space, survey->image->jiffies_gva).gpa;
	info->levels = kernel_space_levels(survey->space, top_table);
	info->direct_start = variable(survey, "page_offset_base", DIRECT_START);
	info->direct_end = variable(survey, "vmalloc_base", DIRECT_END);
	info->pages_start = variable(survey, "vmemmap_base", PAGES_START);
	stack_end = stack_end ? stack_end : symbol(survey, "__end_init_stack");
	info->stack_size =
		stack_end - symbol(survey, "init_stack") == 2ULL * STACK_SIZE ? 2 * STACK_SIZE : STACK_SIZE;
	info->stack_padding = symbol(survey, "asm_fred_entrypoint_user") ? FRED_PADDING : 0;
	return NULL;
}

/* KVM gives each vCPU its id as its APIC id. A CPU that has none yet has all bits set. */
static struct error *find_cpus(const struct survey *survey)
{
	struct linux_kernel_info *info = survey->info;
	uint64_t offsets = symbol(survey, "__per_cpu_offset"), apic_id = symbol(survey, "x86_cpu_to_apicid");
	uint32_t count = (uint32_t)variable(survey, "nr_cpu_ids", 0);

	info->task.this_cpu_off = symbol(survey, "this_cpu_off");
	info->task.current_task = per_cpu_variable(survey, "current_task");
	info->task.hardirq_stack_ptr = per_cpu_variable(survey, "hardirq_stack_ptr");
	info->task.hardirq_stack_inuse = per_cpu_variable(survey, "hardirq_stack_inuse");
	for (uint32_t cpu = 0; offsets && cpu < MIN(count, MAX_CPUS); cpu++) {
		struct cpu_area area = { .offset = word_at(survey, offsets + cpu * sizeof(uint64_t)) };
		uint16_t id; /* It became wider in 6.7, and KVM's ids fit the old width. */
		if (!guest_ram_read(survey->space->ram, area.offset + apic_id - info->direct_start, &id,
				    sizeof(id)))
			continue;
		area.apic_id = count == 1 && id == UINT16_MAX ? 0 : id;
		if (area.apic_id != UINT16_MAX)
			g_array_append_val(info->cpus, area);
	}
	return info->cpus->len && info->task.current_task
		       ? NULL
		       : error_new("its kernel's per-CPU data was not found");
}

static void read_module_tables(const struct survey *survey)
{
	const struct linux_image *image = survey->image;
	const struct module_layout *layout = &image->module_layout;
	uint32_t count = linux_types_offset(image->types, "module.arch.num_orcs");
	uint32_t addresses = linux_types_offset(image->types, "module.arch.orc_unwind_ip");
	uint32_t rules = linux_types_offset(image->types, "module.arch.orc_unwind");
	uint64_t entry = image->modules_gva ? word_at(survey, image->modules_gva) : 0;

	for (int i = 0; i < MAX_MODULES && entry && entry != image->modules_gva;
	     i++, entry = word_at(survey, entry)) {
		uint64_t module = entry - layout->list, area = module + layout->areas;
		struct orc_place place = {
			.code_gva = word_at(survey, area + layout->area_base),
			.code_size = (uint32_t)word_at(survey, area + layout->area_size),
			.addresses_gva = word_at(survey, module + addresses),
			.rules_gva = word_at(survey, module + rules),
			.count = (uint32_t)word_at(survey, module + count),
		};
		orc_tables_add(&survey->info->orc, survey->space, &place);
	}
}

static void read_unwind_tables(const struct survey *survey)
{
	struct orc_place place = {
		.code_gva = survey->info->start_gva,
		.code_size = KERNEL_MODULE_AREA - survey->info->start_gva,
		.addresses_gva = symbol(survey, "__start_orc_unwind_ip"),
		.rules_gva = symbol(survey, "__start_orc_unwind"),
	};

	place.count = (symbol(survey, "__stop_orc_unwind_ip") - place.addresses_gva) / sizeof(int32_t);
	survey->info->orc.uses_frame_pointers = !place.addresses_gva && symbol(survey, "update_stack_state");
	if (!place.addresses_gva)
		return;
	orc_tables_add(&survey->info->orc, survey->space, &place);
	read_module_tables(survey);
}

/* A struct vdso_image starts with its address and its size. */
static GBytes *read_vdso(const struct survey *survey)
{
	uint64_t image = symbol(survey, "vdso_image_64");

	image = image ? image : symbol(survey, "vdso64_image");
	uint64_t size = word_at(survey, image + sizeof(uint64_t));
	if (!size || size > MAX_VDSO_SIZE)
		return NULL;
	g_autofree void *bytes = g_malloc(size);
	return kernel_space_read(survey->space, word_at(survey, image), bytes, size)
		       ? g_bytes_new_take(TAKE(bytes), size)
		       : NULL;
}

struct error *linux_kernel_info_create(struct kernel_space *space, const struct linux_image *image,
				       struct linux_kernel_info **ret)
{
	SCOPED(linux_kernel_info_release)
	struct linux_kernel_info *info = g_atomic_rc_box_new0(struct linux_kernel_info);
	struct survey survey = { space, image, info };

	info->pid = space->ram->pid;
	info->start_gva = image->start_gva;
	info->end_gva = image->end_gva;
	info->slots = g_array_copy(space->ram->slots);
	info->trampoline_gpa = space->trampoline_gpa;
	info->table_gpa = space->table_gpa;
	info->cpus = g_array_new(FALSE, FALSE, sizeof(struct cpu_area));
	orc_tables_init(&info->orc);
	function_index_init(&info->functions, image->kallsyms->str);
	if (image->notes)
		info->build_id = build_id_from_notes(g_bytes_get_data(image->notes, NULL),
						     g_bytes_get_size(image->notes));
	TRY(find_memory_layout(&survey));
	if (!image->types)
		return error_new("its kernel has no BTF");
	TRY(find_offsets(&survey));
	TRY(find_cpus(&survey));
	read_unwind_tables(&survey);
	info->vdso = read_vdso(&survey);
	*ret = TAKE(info);
	return NULL;
}

struct linux_kernel_info *linux_kernel_info_share(struct linux_kernel_info *info)
{
	return g_atomic_rc_box_acquire(info);
}

static void kernel_info_clear(void *pointer)
{
	struct linux_kernel_info *info = pointer;

	g_array_unref(info->slots);
	g_array_unref(info->cpus);
	orc_tables_deinit(&info->orc);
	function_index_deinit(&info->functions);
	g_bytes_unref(info->vdso);
}

void linux_kernel_info_destroy(struct linux_kernel_info *info)
{
	g_atomic_rc_box_release_full(info, kernel_info_clear);
}
