#include "guest/arch/x86_64/kernel_unwinder.h"

#include "guest/arch/x86_64/recovery.h"
#include "guest/arch/x86_64/x86_64.h"
#include "host/arch/x86/registers.h"

/* In the struct inactive_task_frame that __switch_to_asm() leaves on a thread's stack. */
enum {
	INACTIVE_FRAME_BP = 40,
	INACTIVE_FRAME_RETURN = 48,
};

struct x86_kernel_unwinder {
	const struct linux_kernel_info *info;
	struct calls *calls;
};

static enum function_kind kind_of(const char *name)
{
	if (g_str_has_prefix(name, "__x86_indirect") || g_str_has_prefix(name, "__SCT__"))
		return FUNCTION_THUNK;
	if (g_str_has_prefix(name, "__switch_to"))
		return FUNCTION_SWITCH;
	if (g_str_equal(name, "entry_SYSCALL_64"))
		return FUNCTION_ENTRY;
	if (g_str_equal(name, "syscall_return_via_sysret") ||
	    g_str_has_prefix(name, "entry_SYSRETQ_unsafe") ||
	    g_str_equal(name, "swapgs_restore_regs_and_return_to_usermode"))
		return FUNCTION_EXIT;
	return strstr(name, ".cold") ? FUNCTION_COLD : FUNCTION_PLAIN;
}

void x86_function_index_init(struct function_index *index, struct linux_image *image)
{
	function_index_init(index, image, KERNEL_IMAGE_AREA, kind_of);
}

/* The list is walked anew, so that a module whose symbols could not be read still has its ORC table. */
static void read_module_tables(const struct kernel_survey *survey, struct orc_tables *orc)
{
	struct linux_image *image = survey->image;
	const struct module_layout *layout = &image->module_layout;
	uint32_t num_orcs = linux_types_offset(image->types, "module.arch.num_orcs");
	uint32_t orc_unwind_ip = linux_types_offset(image->types, "module.arch.orc_unwind_ip");
	uint32_t orc_unwind = linux_types_offset(image->types, "module.arch.orc_unwind");
	uint64_t entry = page_walker_word(survey->space, image->modules_gva);

	for (int i = 0; i < MAX_GUEST_MODULES && entry && entry != image->modules_gva; i++) {
		SCOPED(object_copy_deinit) struct object_copy module;
		object_copy_read(survey->space, entry - layout->list, layout->size, &module);
		struct orc_location location = {
			.code_gva = object_copy_u64(&module, (uint64_t)layout->mem + layout->mem_base),
			.code_size = object_copy_u32(&module, (uint64_t)layout->mem + layout->mem_size),
			.addresses_gva = object_copy_u64(&module, orc_unwind_ip),
			.rules_gva = object_copy_u64(&module, orc_unwind),
			.count = object_copy_u32(&module, num_orcs),
		};
		orc_tables_add(orc, survey->space, &location);
		entry = object_copy_u64(&module, layout->list);
	}
}

/* Without CONFIG_RANDOMIZE_BASE the modules start lower, so the kernel's own table covers only its image. */
struct error *x86_unwind_tables_create(const struct kernel_survey *survey, void **ret)
{
	struct x86_unwind_tables *tables = *ret = g_new(struct x86_unwind_tables, 1);
	struct orc_location location = {
		.code_gva = survey->image->start_gva,
		.code_size = survey->image->end_gva - survey->image->start_gva,
		.addresses_gva = survey_symbol(survey, "__start_orc_unwind_ip"),
		.rules_gva = survey_symbol(survey, "__start_orc_unwind"),
	};

	x86_function_index_init(&tables->functions, survey->image);
	orc_tables_init(&tables->orc);
	if (!location.addresses_gva && survey_symbol(survey, "unwind_init"))
		return error_new("its kernel's ORC tables cannot be found without CONFIG_KALLSYMS_ALL");
	if (!location.addresses_gva) {
		tables->orc.uses_frame_pointers = survey_symbol(survey, "update_stack_state");
		return tables->orc.uses_frame_pointers
			       ? NULL
			       : error_new("its kernel has neither ORC nor frame pointers");
	}
	location.count =
		(survey_symbol(survey, "__stop_orc_unwind_ip") - location.addresses_gva) / sizeof(int32_t);
	orc_tables_add(&tables->orc, survey->space, &location);
	if (!tables->orc.size)
		return error_new("its kernel's ORC tables cannot be read, or are of a kind that kvmprof does "
				 "not know");
	if (survey->image->modules_gva)
		read_module_tables(survey, &tables->orc);
	return NULL;
}

void x86_unwind_tables_destroy(void *pointer)
{
	struct x86_unwind_tables *tables = pointer;

	orc_tables_deinit(&tables->orc);
	function_index_deinit(&tables->functions);
	g_free(tables);
}

void *x86_kernel_unwinder_create(struct linux_reader *reader)
{
	struct x86_kernel_unwinder *unwinder = g_new(struct x86_kernel_unwinder, 1);

	*unwinder = (struct x86_kernel_unwinder){ reader->info, calls_create(reader) };
	return unwinder;
}

void x86_kernel_unwinder_destroy(void *pointer)
{
	calls_destroy(((struct x86_kernel_unwinder *)pointer)->calls);
	g_free(pointer);
}

/* Where the task is not known, the last stack that was copied is its own. */
static uint64_t top_of_copy(const struct linux_kernel_info *info, const struct stack_memory *memory)
{
	const struct stack_segment *last = memory->count ? &memory->segments[memory->count - 1] : NULL;

	return last ? last->address + last->size - info->stack_padding : 0;
}

void x86_kernel_unwind(void *pointer, const struct capture *capture, const struct stack_memory *memory,
		       uint64_t pc, struct kernel_stack *ret)
{
	const struct x86_kernel_unwinder *unwinder = pointer;
	const struct linux_kernel_info *info = unwinder->info;
	const struct x86_unwind_tables *tables = info->unwind_tables;
	const struct capture_task *task = &capture->task;
	struct registers registers = x86_64_guest_arch.capture_registers(capture, pc);
	struct recovery_job job = { { &tables->orc, memory,
				      info->no_tasks ? top_of_copy(info, memory) : task->stack_top,
				      &tables->functions, unwinder->calls },
				    task->irq_stack_top,
				    capture->flags & CAPTURE_BRIEF };

	if (capture->flags & CAPTURE_HAS_SP)
		kernel_stack_unwind(&job.stack, &registers, ret);
	else
		kernel_stack_recover(&job, &registers, ret);
	if (info->no_tasks)
		return;
	kernel_stack_confine(ret, task->stack_top, info->stack_size, task->irq_stack_top);
	kernel_stack_pass_entry_code(&job.stack, &registers, ret);
}

/* A thread that has never run will "return" to the start of a function, and has no stack yet. */
void x86_kernel_unwind_blocked(void *pointer, const struct stack_memory *memory, uint64_t saved_sp,
			       uint64_t top, struct kernel_stack *ret)
{
	const struct linux_kernel_info *info = ((const struct x86_kernel_unwinder *)pointer)->info;
	const struct x86_unwind_tables *tables = info->unwind_tables;
	struct registers registers = { 0 };
	struct kernel_function function;
	uint64_t bp, pc;

	ret->count = 0;
	ret->end = STACK_CUT;
	if (!stack_read(memory, saved_sp + INACTIVE_FRAME_BP, &bp) ||
	    !stack_read(memory, saved_sp + INACTIVE_FRAME_RETURN, &pc) ||
	    !function_index_find(&tables->functions, pc, &function) || function.start == pc)
		return;
	registers_set(&registers, X86_BP, bp);
	registers_set(&registers, X86_SP, saved_sp + INACTIVE_FRAME_RETURN + sizeof(pc));
	registers_set(&registers, REGISTER_PC, pc - 1);
	kernel_stack_unwind(&(struct kernel_stack_job){ &tables->orc, memory, top, &tables->functions },
			    &registers, ret);
	kernel_stack_confine(ret, top, info->stack_size, 0);
}
