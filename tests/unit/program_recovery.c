/* The search for a program's stack pointer, in functions of this file's own. Addresses are link-time ones. */
#include "guest/unwind/program_unwinder.h"
#include "host/symbols/elf_symbols.h"
#include "tests/unit/unit.h"

#include <fcntl.h>

#define STACK 0x7000000ULL
#define FUNCTION(name, body)                                                               \
	__asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name \
		": .cfi_startproc\n" body "\nin_" #name ": hlt\n.cfi_endproc\n.popsection")
#define FRAME "sub $8, %rsp\n.cfi_def_cfa_offset 16\n"

/* starter() calls first() through a pointer, as the C library calls main(). */
FUNCTION(starter, ".cfi_undefined rip\nlea first(%rip), %rax\ncall *%rax");
FUNCTION(first, FRAME "lea helper(%rip), %rax\ncall middle");
FUNCTION(middle, FRAME "call *%rax");
FUNCTION(helper, FRAME);

enum place {
	IN_STARTER,
	IN_FIRST,
	IN_MIDDLE,
	IN_HELPER,
	PLACES
};

static struct code_place find_code(void *binary, uint64_t address)
{
	return (struct code_place){ true, .binary = binary, .address = address };
}

/* For a sample at @leaf, when the stack holds the return addresses of all three calls. The caller frees it.
 */
static char *recover(enum place leaf)
{
	static const char *const names[PLACES] = { "in_starter", "in_first", "in_middle", "in_helper" };
	SCOPED(fd_release) int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct elf_file *file = NULL;
	uint64_t at[PLACES];
	struct chain chain = { 0 };

	assert_null(elf_file_create(fd, &file));
	elf_symbol_values(file, names, PLACES, at);
	SCOPED(binary_release) struct binary *binary = binary_create(file, &(struct search_path){ 0 }, NULL);
	uint64_t words[] = { 0, at[IN_MIDDLE], 0, at[IN_FIRST], 0, at[IN_STARTER], 0 };
	struct stack_memory memory = { .segments = { { STACK, sizeof(words), (const uint8_t *)words } },
				       .count = 1 };
	struct program_job job = {
		{ .memory = &memory, find_code, binary, PERF_CONTEXT_GUEST_USER, .arch = arch_running() },
		find_code
	};
	struct program_unwinder *unwinder = program_unwinder_create();

	registers_set(&job.unwind.registers, REGISTER_PC, at[leaf]);
	assert_true(program_unwind(unwinder, &job, &chain));
	program_unwinder_destroy(unwinder);

	GString *text = g_string_new(NULL);
	for (size_t i = 0; i < chain.count; i++) {
		g_string_append(text, chain.words[i] == CONTEXT_CUT ? " [cut]" : "");
		for (enum place place = 0; place < PLACES; place++) {
			if (chain.words[i] == at[place])
				g_string_append_printf(text, " %s", names[place] + strlen("in_"));
		}
	}
	return g_strchug(g_string_free(text, FALSE));
}

TEST(a_function_that_is_called_through_a_pointer_is_not_taken_for_main)
{
	g_autofree char *stack = recover(IN_HELPER);

	assert_string_equal(stack, "helper middle first starter");
}

TEST(main_does_not_seem_to_be_called_by_the_stale_frames_of_its_own_last_call)
{
	g_autofree char *stack = recover(IN_FIRST);

	assert_string_equal(stack, "first [cut] starter");
}

RUN_TESTS(cmocka_unit_test(a_function_that_is_called_through_a_pointer_is_not_taken_for_main),
	  cmocka_unit_test(main_does_not_seem_to_be_called_by_the_stale_frames_of_its_own_last_call))
