/* Calls in kernels that the lab does not have: with frame pointers, and patched against speculation. */
#include "guest/arch/x86_64/kernel_unwinder.h"
#include "guest/arch/x86_64/stack_walk.h"
#include "host/arch/x86/registers.h"
#include "tests/unit/fake_functions.h"
#include "tests/unit/fake_guest.h"

#define STACK 0xffffc90000000000ULL
#define AT(function, offset) (KERNEL_MODULE_AREA + (uint64_t)FUNCTION_SIZE * (function) + (offset))

enum {
	PADDING,
	COPY, /* It makes no frame. */
	CALLER,
	OUTER,
	END,
	THUNK = 1 << 12, /* Far past all that has a name. */

	FUNCTION_SIZE = 64,
	AFTER_PROLOGUE = 4,
	AFTER_CALL = 9,
	AFTER_POP = 10,
};

struct kernel {
	struct fake_guest guest;
	struct x86_unwind_tables tables;
	struct linux_kernel_info info;
	struct linux_reader reader;
	struct calls *calls;
};

static uint8_t *code_of(const struct kernel *kernel, size_t function)
{
	return kernel->guest.memory + MODULE_PAGES + FUNCTION_SIZE * function;
}

/* push %rbp; mov %rsp, %rbp; call TARGET; pop %rbp; ret */
static void write_caller(const struct kernel *kernel, size_t function, uint64_t target)
{
	uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, OPCODE_CALL, 0, 0, 0, 0, 0x5d, 0xc3 };
	int32_t distance = (int32_t)(target - AT(function, AFTER_CALL));

	memcpy(code + AFTER_PROLOGUE + 1, &distance, sizeof(distance));
	memcpy(code_of(kernel, function), code, sizeof(code));
}

static void kernel_init(struct kernel *kernel, uint64_t caller_s_target)
{
	static const char *const names[] = { "padding", "copy", "caller", "outer", "end" };
	SCOPED(kallsyms_list_deinit) struct kallsyms_list list;

	fake_guest_init(&kernel->guest);
	kallsyms_list_init(&list);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		kallsyms_list_add(&list, (struct kallsyms_entry){ AT(i, 0), names[i], .type = 'T' });
	kernel->tables = (struct x86_unwind_tables){ .orc.uses_frame_pointers = true };
	fake_function_index_init(&kernel->tables.functions, &list);
	write_caller(kernel, CALLER, caller_s_target);
	write_caller(kernel, OUTER, AT(CALLER, 0));
	memcpy(code_of(kernel, THUNK), (uint8_t[]){ 0x41, 0xff, 0xe3, 0xcc }, 4); /* jmp *%r11; int3 */
	kernel->info = (struct linux_kernel_info){ .arch = &x86_64_guest_arch,
						   .image_table = kernel->guest.space.root,
						   .unwind_tables = &kernel->tables };
	linux_reader_init(&kernel->reader, &kernel->info, kernel->guest.ram);
	kernel->calls = calls_create(&kernel->reader);
}

static void kernel_deinit(struct kernel *kernel)
{
	calls_destroy(kernel->calls);
	function_index_deinit(&kernel->tables.functions);
	fake_guest_deinit(&kernel->guest);
}

static enum call_link link_by(uint64_t target)
{
	SCOPED(kernel_deinit) struct kernel kernel;

	kernel_init(&kernel, target);
	return calls_link(kernel.calls, AT(CALLER, AFTER_CALL),
			  &(struct kernel_function){ AT(COPY, 0), AT(CALLER, 0) });
}

TEST(a_call_may_go_by_a_thunk_with_no_name_or_by_the_padding_before_its_function)
{
	assert_int_equal(link_by(AT(COPY, 0)), LINK_DIRECT);
	assert_int_equal(link_by(AT(COPY, -9)), LINK_DIRECT);
	assert_int_equal(link_by(AT(THUNK, 0)), LINK_INDIRECT);
	assert_int_equal(link_by(AT(THUNK, 8)), LINK_NONE);
	assert_int_equal(link_by(AT(PADDING, 0)), LINK_NONE);
}

/* The stack is outer's frame at word 4 and caller's at word 2, below which lies @below. @sp_word is -1 if
 * unknown. */
static struct kernel_stack unwind_at(uint64_t pc, int sp_word, int bp_word, uint64_t below)
{
	const uint64_t words[] = { 0, below, STACK + 32, AT(OUTER, AFTER_CALL), 0, 0 };
	struct stack_memory memory = { 1, { { STACK, sizeof(words), (const uint8_t *)words } } };
	SCOPED(kernel_deinit) struct kernel kernel;
	struct registers registers = { 0 };
	struct kernel_stack stack;

	kernel_init(&kernel, AT(COPY, 0));
	registers_set(&registers, REGISTER_PC, pc);
	registers_set(&registers, X86_BP, STACK + 8UL * (uint64_t)bp_word);
	if (sp_word >= 0)
		registers_set(&registers, X86_SP, STACK + 8UL * (uint64_t)sp_word);
	kernel_stack_unwind(&(struct kernel_stack_job){ &kernel.tables.orc, &memory, 0,
							&kernel.tables.functions, kernel.calls },
			    &registers, &stack);
	return stack;
}

TEST(a_function_with_no_frame_keeps_its_caller_with_or_without_rsp)
{
	for (int sp_word = -1; sp_word <= 1; sp_word++) {
		struct kernel_stack stack = unwind_at(AT(COPY, 5), sp_word, 2, AT(CALLER, AFTER_CALL));
		assert_int_equal(stack.count, 3);
		assert_int_equal(stack.frames[1].pc, AT(CALLER, AFTER_CALL));
		assert_int_equal(stack.frames[2].pc, AT(OUTER, AFTER_CALL));
		assert_false(stack.frames[0].precedes_gap);
	}
}

TEST(a_caller_that_is_not_found_leaves_a_gap_and_a_function_with_its_frame_does_not)
{
	assert_true(unwind_at(AT(COPY, 5), 1, 2, 0).frames[0].precedes_gap);
	struct kernel_stack stack = unwind_at(AT(CALLER, AFTER_PROLOGUE), 2, 2, AT(OUTER, AFTER_CALL));
	assert_int_equal(stack.count, 2);
	assert_false(stack.frames[0].precedes_gap);
}

TEST(a_frame_lasts_from_the_prologue_to_the_epilogue)
{
	SCOPED(kernel_deinit) struct kernel kernel;

	kernel_init(&kernel, AT(COPY, 0));
	assert_false(calls_has_frame(kernel.calls, AT(CALLER, 1)));
	assert_true(calls_has_frame(kernel.calls, AT(CALLER, AFTER_PROLOGUE)));
	assert_false(calls_has_frame(kernel.calls, AT(CALLER, AFTER_POP)));
}

RUN_TESTS(cmocka_unit_test(a_call_may_go_by_a_thunk_with_no_name_or_by_the_padding_before_its_function),
	  cmocka_unit_test(a_function_with_no_frame_keeps_its_caller_with_or_without_rsp),
	  cmocka_unit_test(a_caller_that_is_not_found_leaves_a_gap_and_a_function_with_its_frame_does_not),
	  cmocka_unit_test(a_frame_lasts_from_the_prologue_to_the_epilogue))
