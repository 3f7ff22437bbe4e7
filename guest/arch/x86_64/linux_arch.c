/* Where an x86-64 Linux kernel keeps its page tables, its map of RAM, its per-CPU data and its vDSO. */
#include "guest/linux/linux_arch.h"

#include "guest/arch/x86_64/its_thunks.h"
#include "guest/arch/x86_64/kernel_unwinder.h"
#include "guest/arch/x86_64/trampoline.h"
#include "guest/arch/x86_64/x86_64.h"
#include "host/arch/x86/registers.h"

/* Without CONFIG_RANDOMIZE_MEMORY and five-level paging, these are constants and have no variables. */
#define PAGE_OFFSET_BASE 0xffff888000000000ULL
#define VMALLOC_BASE 0xffffc90000000000ULL
#define VMEMMAP_BASE 0xffffea0000000000ULL

enum {
	MAX_CPUS = 8192,
	MAX_VDSO_SIZE = 1 << 20,
	THREAD_SIZE = 16384, /* Twice that with KASAN. */
	FRED_STACK_PADDING = 16,
};

static const struct wanted_offset offsets[] = {
	{ TASK_OFFSET(task_thread_pointer), "task_struct.thread.fsbase" },
	{ PROCESS_OFFSET(saved_sp), "task_struct.thread.sp" },
	{ TASK_OFFSET(mm_ctx_id), "mm_struct.context.ctx_id" },
	{ TASK_OFFSET(mm_changes), "mm_struct.context.tlb_gen" },
	{ 0 },
};

static uint64_t find_image(struct page_walker *space)
{
	uint64_t gva = KERNEL_IMAGE_AREA;

	for (struct translation page;
	     gva < KERNEL_MODULE_AREA && !(page = page_walker_translate(space, gva)).present;)
		gva += page.size;
	return gva;
}

/*
 * The trampoline's table has all of the kernel's entries from Linux 5.16 on, and in older stable kernels.
 * With four levels, the last entry points straight at level3_kernel_pgt.
 */
static bool find_top_table(const struct kernel_survey *survey, struct page_root *ret)
{
	uint64_t gva = survey_symbol(survey, "init_top_pgt"), last_entry = 0;
	uint64_t gpa = gva ? page_walker_translate(survey->space, gva).gpa : survey->anchor_gpa;

	guest_ram_read(survey->space->ram, gpa + GUEST_PAGE - sizeof(last_entry), &last_entry,
		       sizeof(last_entry));
	*ret = (struct page_root){
		gpa, X86_PAGING((last_entry & PTE_FRAME_MASK) == survey->space->root.gpa ? 4 : 5)
	};
	return gva;
}

static void read_memory_layout(const struct kernel_survey *survey, struct linux_kernel_info *info)
{
	uint64_t stack_end = survey_symbol(survey, "__end_init_task");

	info->direct_start = survey_variable(survey, "page_offset_base", PAGE_OFFSET_BASE);
	info->direct_end = survey_variable(survey, "vmalloc_base", VMALLOC_BASE);
	info->vmemmap = survey_variable(survey, "vmemmap_base", VMEMMAP_BASE);
	stack_end = stack_end ? stack_end : survey_symbol(survey, "__end_init_stack");
	info->stack_size = stack_end - survey_symbol(survey, "init_stack") == 2ULL * THREAD_SIZE
				   ? 2 * THREAD_SIZE
				   : THREAD_SIZE;
	info->stack_padding = survey_symbol(survey, "asm_fred_entrypoint_user") ? FRED_STACK_PADDING : 0;
}

/* From Linux 6.2 to 6.14 the hottest per-CPU variables were members of pcpu_hot. */
static uint64_t per_cpu_variable(const struct kernel_survey *survey, const char *name)
{
	g_autofree char *path = g_strconcat("pcpu_hot.", name, NULL);
	uint32_t offset = linux_types_offset(survey->image->types, path);

	return offset == NO_OFFSET ? survey_symbol(survey, name) : survey_symbol(survey, "pcpu_hot") + offset;
}

/* Of uint64_t. It is empty if kallsyms lacks variables. */
static GArray *read_per_cpu_offsets(const struct kernel_survey *survey)
{
	uint64_t gva = survey_symbol(survey, "__per_cpu_offset");
	uint32_t count = gva ? MIN((uint32_t)survey_variable(survey, "nr_cpu_ids", 0), MAX_CPUS) : 0;
	GArray *areas = g_array_set_size(g_array_sized_new(FALSE, FALSE, sizeof(uint64_t), count + 1), count);

	page_walker_read(survey->space, gva, areas->data, count * sizeof(uint64_t));
	return areas;
}

/* Each CPU's area holds its own offset, and lies at the top of its NUMA node. */
static bool check_ram_layout(const struct kernel_survey *survey, GArray *found)
{
	g_autoptr(GArray) areas = read_per_cpu_offsets(survey);
	uint64_t this_cpu_off = survey_symbol(survey, "this_cpu_off");
	uint64_t direct_start = survey_variable(survey, "page_offset_base", PAGE_OFFSET_BASE);

	for (size_t cpu = 0; this_cpu_off && cpu < areas->len; cpu++) {
		uint64_t area = g_array_index(areas, uint64_t, cpu), gpa = area + this_cpu_off - direct_start,
			 word;
		if (!guest_ram_read(survey->space->ram, gpa, &word, sizeof(word)) || word != area)
			return false;
		g_array_append_val(found, gpa);
	}
	return true;
}

/* KVM gives each vCPU its id as its APIC id. A CPU that has none yet has all bits set. */
static struct error *find_cpus(const struct kernel_survey *survey, struct linux_kernel_info *info)
{
	uint64_t apic_id = survey_symbol(survey, "x86_cpu_to_apicid");
	g_autoptr(GArray) areas = read_per_cpu_offsets(survey);
	size_t count = areas->len;

	info->task.this_cpu_off = survey_symbol(survey, "this_cpu_off");
	info->task.current_task = per_cpu_variable(survey, "current_task");
	info->task.hardirq_stack_ptr = per_cpu_variable(survey, "hardirq_stack_ptr");
	info->task.hardirq_stack_inuse = per_cpu_variable(survey, "hardirq_stack_inuse");
	/* Before Linux 5.12 a counter, which is -1 outside interrupts, took the flag's place. */
	info->task.irq_count = info->task.hardirq_stack_inuse ? 0 : survey_symbol(survey, "irq_count");
	for (size_t cpu = 0; cpu < count; cpu++) {
		struct cpu_area area = { .offset = g_array_index(areas, uint64_t, cpu) };
		uint16_t id; /* x86_cpu_to_apicid became wider in 6.7, and KVM's ids fit the old width. */
		if (!guest_ram_read(survey->space->ram, area.offset + apic_id - info->direct_start, &id,
				    sizeof(id)))
			continue;
		area.vcpu_id = count == 1 && id == UINT16_MAX ? 0 : id;
		if (area.vcpu_id != UINT16_MAX)
			g_array_append_val(info->cpus, area);
	}
	return info->cpus->len && info->task.current_task
		       ? NULL
		       : error_new("its kernel's per-CPU data was not found");
}

static GBytes *read_vdso(const struct kernel_survey *survey)
{
	uint64_t gva = survey_symbol(survey, "vdso_image_64");
	struct {
		uint64_t data, size;
	} image; /* The start of a struct vdso_image. */

	gva = gva ? gva : survey_symbol(survey, "vdso64_image");
	if (!page_walker_read(survey->space, gva, &image, sizeof(image)) || !image.size ||
	    image.size > MAX_VDSO_SIZE)
		return NULL;
	g_autofree void *bytes = g_malloc(image.size);
	return page_walker_read(survey->space, image.data, bytes, image.size)
		       ? g_bytes_new_take(TAKE(bytes), image.size)
		       : NULL;
}

const struct linux_arch x86_64_linux_arch = {
	.name = "x86-64",
	.find_image = find_image,
	.image_area_end = KERNEL_MODULE_AREA,
	.find_anchors = trampoline_find_tables,
	.follow_anchor = trampoline_follow,
	.name_thunk_page = its_name_thunk_page,
	.find_top_table = find_top_table,
	.read_memory_layout = read_memory_layout,
	.check_ram_layout = check_ram_layout,
	.offsets = offsets,
	.find_cpus = find_cpus,
	.read_vdso = read_vdso,
	.unwind_tables_create = x86_unwind_tables_create,
	.unwind_tables_destroy = x86_unwind_tables_destroy,
	.unwinder_create = x86_kernel_unwinder_create,
	.unwinder_destroy = x86_kernel_unwinder_destroy,
	.unwind = x86_kernel_unwind,
	.unwind_blocked = x86_kernel_unwind_blocked,
	.third_argument = X86_DX,
};
