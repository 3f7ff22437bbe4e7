/* Guest kernels that the lab does not have, and stacks and maps that a guest has made up. */
#include "guest/arch/x86_64/kernel_unwinder.h"
#include "guest/arch/x86_64/stack_walk.h"
#include "guest/linux/process_maps.h"
#include "host/arch/x86/registers.h"
#include "host/perfdata/chain.h"
#include "tests/unit/fake_functions.h"
#include "tests/unit/fake_guest.h"

#define CODE 0xffffffff81000000ULL
#define STACK 0xffffc90000000000ULL
#define USER_PC 0x401000ULL

enum {
	STACK_WORDS = 64,
	SAVED = STACK_WORDS - 21, /* struct pt_regs ends the stack. */
	SAVED_PC = SAVED + 16,
	RULES = 4,
	X86_READ = 0,
	X86_EXECVE = 59,
};

static struct kernel_stack unwind_words(const struct orc_tables *orc, const uint64_t *words, uint64_t bp)
{
	struct stack_memory memory = { 1, { { STACK, 8UL * STACK_WORDS, (const uint8_t *)words } } };
	struct registers registers = { 0 };
	struct kernel_stack stack;

	registers_set(&registers, REGISTER_PC, CODE + 4);
	registers_set(&registers, X86_SP, STACK + 8UL * (SAVED - 4));
	registers_set(&registers, X86_BP, bp);
	kernel_stack_unwind(&(struct kernel_stack_job){ orc, &memory, STACK + 8UL * STACK_WORDS }, &registers,
			    &stack);
	return stack;
}

/* Two functions with a frame of two words each, under a system call's entry. */
static void fill_stack(uint64_t *words)
{
	memset(words, 0, 8UL * STACK_WORDS);
	words[SAVED - 4] = STACK + 8UL * (SAVED - 2);
	words[SAVED - 3] = CODE + 0x108;
	words[SAVED - 1] = CODE + 0x208;
	words[SAVED_PC] = USER_PC;
	words[SAVED_PC + 1] = 0x33;
}

static void assert_whole(const struct kernel_stack *stack)
{
	assert_int_equal(stack->end, STACK_FROM_USER);
	assert_int_equal(stack->count, 3);
	assert_int_equal(stack->frames[1].pc, CODE + 0x108);
	assert_int_equal(stack->frames[2].pc, CODE + 0x208);
	assert_int_equal(stack->user.values[REGISTER_PC], USER_PC);
}

TEST(frame_pointers_lead_to_the_program)
{
	uint64_t words[STACK_WORDS];

	fill_stack(words);
	struct kernel_stack stack = unwind_words(&(struct orc_tables){ .uses_frame_pointers = true }, words,
						 STACK + 8UL * (SAVED - 4));
	assert_whole(&stack);
}

TEST(a_loop_or_a_forged_marker_cuts_the_stack)
{
	const struct orc_tables orc = { .uses_frame_pointers = true };
	uint64_t words[STACK_WORDS];

	fill_stack(words);
	words[SAVED - 3] = CONTEXT_TASK;
	struct kernel_stack stack = unwind_words(&orc, words, STACK + 8UL * (SAVED - 4));
	assert_int_equal(stack.end, STACK_CUT);
	assert_int_equal(stack.count, 1);

	memcpy(words, (uint64_t[]){ STACK + 16, CODE, STACK, CODE }, 32);
	stack = unwind_words(&orc, words, STACK);
	assert_int_equal(stack.end, STACK_CUT);
	assert_int_equal(stack.count, MAX_KERNEL_FRAMES);
}

static struct kernel_stack confined(uint64_t top, uint64_t syscall)
{
	uint64_t words[STACK_WORDS];

	fill_stack(words);
	words[SAVED + 15] = syscall;
	struct kernel_stack stack = unwind_words(&(struct orc_tables){ .uses_frame_pointers = true }, words,
						 STACK + 8UL * (SAVED - 4));
	kernel_stack_confine(&stack, top, 16384, 0);
	return stack;
}

/* __switch_to() runs on the next task's stack before that task is the current one. */
TEST(a_stack_that_is_not_the_current_task_s_is_cut)
{
	struct kernel_stack stack = confined(STACK + 8UL * STACK_WORDS, X86_READ);

	assert_whole(&stack);
	stack = confined(STACK + (1 << 20), X86_READ);
	assert_int_equal(stack.end, STACK_CUT);
	assert_int_equal(stack.count, 1);
}

/* The saved registers are the old program's, and the maps may be the new one's. */
TEST(a_stack_in_execve_ends_with_the_kernel)
{
	struct kernel_stack stack = confined(STACK + 8UL * STACK_WORDS, X86_EXECVE);

	assert_int_equal(stack.end, STACK_CUT);
	assert_int_equal(stack.count, 3);
}

/* @copied is the first word of the stack that is at hand. */
static struct kernel_stack in_entry_code(const char *function, uint64_t sp, size_t copied)
{
	SCOPED(kallsyms_list_deinit) struct kallsyms_list kallsyms;
	SCOPED(function_index_deinit) struct function_index functions;
	struct kernel_stack stack = { .count = 1, .has_gap = true };
	struct registers registers = { 0 };
	uint64_t words[STACK_WORDS];

	kallsyms_list_init(&kallsyms);
	kallsyms_list_add(&kallsyms, (struct kallsyms_entry){ CODE, function, .type = 'T' });
	fake_function_index_init(&functions, &kallsyms);
	fill_stack(words);
	words[SAVED + 4] = 0x7100;
	struct stack_memory memory = {
		1, { { STACK + 8 * copied, 8 * (STACK_WORDS - copied), (const uint8_t *)(words + copied) } }
	};
	registers_set(&registers, REGISTER_PC, CODE + 3);
	registers_set(&registers, X86_SP, sp);
	registers_set(&registers, X86_BP, 0x7200);
	registers_set(&registers, X86_CX, USER_PC + 2);
	kernel_stack_pass_entry_code(
		&(struct kernel_stack_job){ NULL, &memory, STACK + 8UL * STACK_WORDS, &functions },
		&registers, &stack);
	return stack;
}

TEST(a_system_call_s_first_instructions_lead_to_the_program_and_never_to_the_last_call)
{
	struct kernel_stack stack = in_entry_code("entry_SYSCALL_64", 0x7008, 0);

	assert_int_equal(stack.end, STACK_FROM_USER);
	assert_false(stack.has_gap);
	assert_int_equal(stack.user.values[REGISTER_PC], USER_PC + 2);
	assert_int_equal(stack.user.values[X86_SP], 0x7008);
	assert_int_equal(in_entry_code("entry_SYSCALL_64", 0x7000, 0).end, STACK_CUT);
	assert_int_equal(in_entry_code("entry_SYSCALL_64", 0x7801, 0).end, STACK_CUT);
	assert_int_equal(in_entry_code("entry_SYSCALL_64", STACK + 8UL * STACK_WORDS, 0).end, STACK_CUT);
	assert_int_equal(in_entry_code("asm_exc_page_fault", 0x7008, 0).end, STACK_CUT);
}

TEST(a_system_call_s_last_instructions_have_each_register_in_the_cpu_or_on_the_stack)
{
	struct kernel_stack stack = in_entry_code("syscall_return_via_sysret", STACK + 8UL * SAVED, SAVED);

	assert_int_equal(stack.end, STACK_FROM_USER);
	assert_int_equal(stack.user.values[REGISTER_PC], USER_PC);
	assert_int_equal(stack.user.values[X86_BP], 0x7100);
	stack = in_entry_code("syscall_return_via_sysret", STACK + 8UL * (SAVED + 6), SAVED + 6);
	assert_int_equal(stack.user.values[X86_BP], 0x7200);
}

/*
 * The last byte of a rule for a call, for saved registers and for a thread's first function; and the number
 * of the stack pointer.
 */
static const uint8_t encodings[][4] = {
	{ 0, 1, 4, 5 } /* to 6.2 */, { 0, 1, 8, 5 } /* 6.3 */, { 2, 3, 1, 5 } /* to 7.0 */, { 2, 3, 1, 3 }
};

static void add_rules(struct fake_guest *guest, const uint8_t *kinds, struct orc_tables *orc)
{
	const uint8_t rules[RULES][6] = { { 16, 0, 0, 0, kinds[3], kinds[0] },
					  { 16, 0, 0, 0, kinds[3], kinds[0] },
					  { 0, 0, 0, 0, kinds[3], kinds[1] },
					  { 0, 0, 0, 0, ORC_UNDEFINED, kinds[2] } };
	int32_t *addresses = (int32_t *)(guest->memory + MODULE_PAGES);

	for (size_t i = 0; i < RULES; i++)
		addresses[i] = (int32_t)(CODE + 0x100 * i - (KERNEL_MODULE_AREA + 4 * i));
	memcpy(addresses + RULES, rules, sizeof(rules));
	orc_tables_init(orc);
	orc_tables_add(orc, &guest->space,
		       &(struct orc_location){ CODE, 0x400, KERNEL_MODULE_AREA,
					       KERNEL_MODULE_AREA + 4UL * RULES, RULES });
}

TEST(every_encoding_of_orc_gives_the_same_stack)
{
	SCOPED(fake_guest_deinit) struct fake_guest guest;
	uint64_t words[STACK_WORDS];

	fake_guest_init(&guest);
	for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
		SCOPED(orc_tables_deinit) struct orc_tables orc;
		add_rules(&guest, encodings[i], &orc);
		fill_stack(words);
		struct kernel_stack stack = unwind_words(&orc, words, 0);
		assert_whole(&stack);
		words[SAVED - 1] = CODE + 0x308;
		assert_int_equal(unwind_words(&orc, words, 0).end, STACK_OUTERMOST);
		words[SAVED - 1] = CODE + 0x408;
		assert_int_equal(unwind_words(&orc, words, 0).end, STACK_CUT);
	}
}

/* A list of modules that loops offers the same table thousands of times. */
TEST(orc_tables_that_cannot_be_read_count_towards_the_limit)
{
	SCOPED(fake_guest_deinit) struct fake_guest guest;
	SCOPED(orc_tables_deinit) struct orc_tables orc;

	fake_guest_init(&guest);
	add_rules(&guest, encodings[0], &orc);
	for (int i = 0; i < 100; i++)
		orc_tables_add(&orc, &guest.space,
			       &(struct orc_location){ KERNEL_MODULE_AREA, .count = 1 << 20 });
	assert_in_range(guest.space.bytes_asked, 1 << 20, 128 << 20);
}

/* An mm_struct at word 0, two areas at 32 and 64, and a tree's node at 96. */
static size_t count_code_areas(bool in_tree, size_t changed_word, uint64_t value)
{
	const uint64_t base = KERNEL_MODULE_AREA, first = base + 256, second = base + 512,
		       leaf = base + 768 + 8;
	struct linux_kernel_info info = { .arch = &x86_64_guest_arch,
					  .process = { .context_vdso = 8,
						       .ma_root = in_tree ? 16 : NO_OFFSET,
						       .mmap = 24,
						       .vm_end = 8,
						       .vm_mm = 16,
						       .vm_flags = 24,
						       .vm_pgoff = 32,
						       .vm_file = 40,
						       .vm_next = 48 } };
	g_autoptr(GArray) areas = g_array_new(FALSE, FALSE, sizeof(struct code_area));
	SCOPED(fake_guest_deinit) struct fake_guest guest;
	struct linux_reader reader;

	fake_guest_init(&guest);
	uint64_t *words = (uint64_t *)(guest.memory + MODULE_PAGES);
	memcpy(words + 2, (uint64_t[]){ leaf, first }, 16);
	memcpy(words + 32, (uint64_t[]){ 0x1000, 0x2000, base, 4, 0, 0, second }, 56);
	memcpy(words + 64, (uint64_t[]){ 0x2000, 0x3000, base, 4, 0, 0, 0 }, 56);
	memcpy(words + 97, (uint64_t[]){ 0x1fff, 0x2fff }, 16);
	memcpy(words + 112, (uint64_t[]){ first, second }, 16);
	words[changed_word] = value;
	info.image_table = guest.space.root;
	linux_reader_init(&reader, &info, guest.ram);
	return process_maps_read(&reader, base, areas) ? areas->len : 0;
}

TEST(maps_are_read_from_a_list_or_a_tree_unless_they_loop_or_are_another_process_s)
{
	assert_int_equal(count_code_areas(false, 0, 0), 2);
	assert_int_equal(count_code_areas(true, 0, 0), 2);
	assert_int_equal(count_code_areas(true, 64 + 3, 3), 1);
	assert_int_equal(count_code_areas(false, 64 + 6, KERNEL_MODULE_AREA + 256), 0);
	assert_int_equal(count_code_areas(true, 113, KERNEL_MODULE_AREA + 256), 0);
	assert_int_equal(count_code_areas(true, 64 + 2, KERNEL_MODULE_AREA + 8), 0);
}

RUN_TESTS(cmocka_unit_test(frame_pointers_lead_to_the_program),
	  cmocka_unit_test(a_loop_or_a_forged_marker_cuts_the_stack),
	  cmocka_unit_test(a_stack_that_is_not_the_current_task_s_is_cut),
	  cmocka_unit_test(a_stack_in_execve_ends_with_the_kernel),
	  cmocka_unit_test(a_system_call_s_first_instructions_lead_to_the_program_and_never_to_the_last_call),
	  cmocka_unit_test(a_system_call_s_last_instructions_have_each_register_in_the_cpu_or_on_the_stack),
	  cmocka_unit_test(every_encoding_of_orc_gives_the_same_stack),
	  cmocka_unit_test(orc_tables_that_cannot_be_read_count_towards_the_limit),
	  cmocka_unit_test(maps_are_read_from_a_list_or_a_tree_unless_they_loop_or_are_another_process_s))
