#include "guest/linux/kernel_stack.h"

#include "guest/linux/linux_arch.h"

struct kernel_unwinder {
	const struct linux_arch *arch;
	void *state;
};

struct kernel_unwinder *kernel_unwinder_create(struct linux_reader *reader)
{
	const struct linux_arch *arch = reader->info->arch->linux_arch;
	struct kernel_unwinder *unwinder = g_new(struct kernel_unwinder, 1);

	*unwinder = (struct kernel_unwinder){ arch, arch->unwinder_create(reader) };
	return unwinder;
}

void kernel_unwinder_destroy(struct kernel_unwinder *unwinder)
{
	unwinder->arch->unwinder_destroy(unwinder->state);
	g_free(unwinder);
}

void kernel_unwinder_unwind(struct kernel_unwinder *unwinder, const struct capture *capture,
			    const struct stack_memory *memory, uint64_t pc, struct kernel_stack *ret)
{
	unwinder->arch->unwind(unwinder->state, capture, memory, pc, ret);
}

void kernel_unwinder_unwind_blocked(struct kernel_unwinder *unwinder, const struct stack_memory *memory,
				    uint64_t saved_sp, uint64_t top, struct kernel_stack *ret)
{
	unwinder->arch->unwind_blocked(unwinder->state, memory, saved_sp, top, ret);
}
