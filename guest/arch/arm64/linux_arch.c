/* Where an arm64 Linux kernel keeps its map of RAM, its per-CPU data and its vDSO. */
#include "guest/linux/linux_arch.h"

#include "guest/arch/arm64/arm64.h"
#include "guest/arch/arm64/kernel_table.h"
#include "guest/arch/arm64/kernel_unwinder.h"
#include "guest/arch/arm64/trampoline.h"
#include "guest/arch/arm64/variables.h"
#include "host/symbols/kernel/kernel_files.h"

#include <elf.h>

enum {
	MAX_CPUS = 4096,
	MAX_VDSO_SIZE = 1 << 20,
	SMALLEST_STACK = 16384, /* Twice that with KASAN. */
	NEWER_SAVED_RECORD = 296, /* From Linux 6.13. */
};

/* From Linux 6.1 to 6.3 nothing counts the changes to a process's maps. Its ASID tells it from all others. */
static const struct wanted_offset offsets[] = {
	{ TASK_OFFSET(task_thread_pointer), "task_struct.thread.uw.tp_value" },
	{ TASK_OFFSET(task_cpu), "task_struct.cpu|task_struct.thread_info.cpu" },
	{ PROCESS_OFFSET(saved_sp), "task_struct.thread.cpu_context.fp" },
	{ TASK_OFFSET(mm_ctx_id), "mm_struct.context.id" },
	{ TASK_OFFSET(mm_changes), "mm_struct.mm_lock_seq|mm_struct.vmacache_seqnum", true },
	{ TASK_OFFSET(saved_regs_record), "pt_regs.stackframe" },
	{ 0 },
};

static bool find_top_table(const struct kernel_survey *survey, struct page_root *ret)
{
	*ret = survey->space->root;
	return survey_symbol(survey, "init_task");
}

static void read_memory_layout(const struct kernel_survey *survey, struct linux_kernel_info *info)
{
	const struct page_root *root = &survey->space->root;
	uint64_t first = arm64_next_mapped(survey->space, root->lowest_gva);
	uint64_t stack_end = survey_symbol(survey, "__end_init_task");
	g_autofree char *release =
		survey->image->version ? kernel_files_release_in(survey->image->version) : NULL;

	info->direct_start = first - page_walker_translate(survey->space, first).gpa;
	info->direct_end = arm64_direct_map_end(root->shape);
	stack_end = stack_end ? stack_end : survey_symbol(survey, "__end_init_stack");
	info->stack_size = stack_end - survey_symbol(survey, "init_stack") == 2ULL * SMALLEST_STACK
				   ? 2 * SMALLEST_STACK
				   : MAX(SMALLEST_STACK, 1U << root->shape.page_bits);
	info->task.saved_regs_record =
		release && strverscmp(release, "6.13") >= 0 ? NEWER_SAVED_RECORD : FARTHEST_SAVED_RECORD;
}

/* Its place has changed from version to version, but init's stack shows one struct page together with its
 * frame. */
static uint64_t find_vmemmap(const struct kernel_survey *survey, const struct linux_kernel_info *info)
{
	struct page_walker *space = survey->space;
	struct linux_types *types = survey->image->types;
	uint32_t tasks = linux_types_offset(types, "task_struct.tasks"),
		 area = linux_types_offset(types, "task_struct.stack_vm_area"),
		 pages = linux_types_offset(types, "vm_struct.pages");
	uint64_t init = page_walker_word(space, survey_symbol(survey, "init_task") + tasks) - tasks;
	uint64_t page = page_walker_word(
		space, page_walker_word(space, page_walker_word(space, init + area) + pages));
	struct translation stack =
		page_walker_translate(space, page_walker_word(space, init + info->task.task_stack));

	return area == NO_OFFSET || !page || !stack.present
		       ? 0
		       : page - (stack.gpa >> space->root.shape.page_bits) * info->process.sizeof_page;
}

/* The sampler knows a CPU by the kernel's own number. */
static struct error *find_cpus(const struct kernel_survey *survey, struct linux_kernel_info *info)
{
	uint64_t offsets_gva = survey_symbol(survey, "__per_cpu_offset");
	uint32_t count = offsets_gva ? MIN((uint32_t)survey_variable(survey, "nr_cpu_ids", 1), MAX_CPUS) : 0;

	info->vmemmap = find_vmemmap(survey, info);
	info->task.sizeof_saved_regs = linux_types_size(survey->image->types, "pt_regs");
	info->task.current_task = survey_symbol(survey, "__entry_task");
	for (uint32_t cpu = 0; cpu < count; cpu++)
		g_array_append_vals(
			info->cpus,
			&(struct cpu_area){
				cpu, page_walker_word(survey->space, offsets_gva + cpu * sizeof(uint64_t)) },
			1);
	return count && info->task.current_task ? NULL : error_new("its kernel's per-CPU data was not found");
}

/* Its section headers are its end. */
static GBytes *read_vdso(const struct kernel_survey *survey)
{
	uint64_t gva = survey_symbol(survey, "vdso_start");
	Elf64_Ehdr header;

	if (!page_walker_read(survey->space, gva, &header, sizeof(header)) || !header.e_shoff ||
	    header.e_shoff > MAX_VDSO_SIZE)
		return NULL;
	size_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
	g_autofree void *bytes = g_malloc(size);
	return page_walker_read(survey->space, gva, bytes, size) ? g_bytes_new_take(TAKE(bytes), size) : NULL;
}

const struct linux_arch arm64_linux_arch = {
	.name = "arm64",
	.image_area_end = UINT64_MAX,
	.find_anchors = arm64_find_anchors,
	.follow_anchor = arm64_follow_anchor,
	.find_image = arm64_find_image,
	.recover_variables = arm64_recover_variables,
	.find_aliases = arm64_find_aliases,
	.find_top_table = find_top_table,
	.read_memory_layout = read_memory_layout,
	.offsets = offsets,
	.find_cpus = find_cpus,
	.read_vdso = read_vdso,
	.unwind_tables_create = arm64_unwind_tables_create,
	.unwind_tables_destroy = arm64_unwind_tables_destroy,
	.unwinder_create = arm64_kernel_unwinder_create,
	.unwinder_destroy = arm64_kernel_unwinder_destroy,
	.unwind = arm64_kernel_unwind,
	.unwind_blocked = arm64_kernel_unwind_blocked,
	.third_argument = 2,
};
