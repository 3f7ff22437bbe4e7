/* A guest kernel's ORC tables, code and stack, unwound with and without the stack pointer. */
#include "guest/arch/x86_64/bpf/registers.h"
#include "guest/arch/x86_64/kernel_unwinder.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/fake_functions.h"
#include "tests/unit/fake_guest.h"

#define GVA(field) (KERNEL_IMAGE_AREA + offsetof(struct input, field))
#define STACK 0xffffc90000000000ULL

enum {
	FUNCTIONS = 6,
	FUNCTION_SIZE = 16,
	STACK_WORDS = 40,
	SAVED = STACK_WORDS - 21, /* struct pt_regs ends the stack. */
};

/* It lies at the start of the kernel's image. */
struct input {
	uint8_t code[FUNCTIONS][FUNCTION_SIZE];
	int32_t addresses[FUNCTIONS];
	uint8_t rules[FUNCTIONS][6];
	uint8_t uses_frame_pointers, on_irq_stack, counts[2];
	uint64_t pc, sp, bp, stack[STACK_WORDS];
};

static const char *const names[FUNCTIONS + 1] = {
	"leaf", "caller", "entry", "leaf.cold", "__x86_indirect_thunk_rax", "__switch_to", "_etext"
};

static void index_functions(struct function_index *index)
{
	SCOPED(kallsyms_list_deinit) struct kallsyms_list list;

	kallsyms_list_init(&list);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		kallsyms_list_add(&list, (struct kallsyms_entry){ GVA(code) + FUNCTION_SIZE * i, names[i],
								  .type = 'T' });
	fake_function_index_init(index, &list);
}

static bool unwind(struct linux_reader *reader, const struct input *input)
{
	const uint64_t top = STACK + sizeof(input->stack);
	struct stack_memory memory = { 1,
				       { { STACK, sizeof(input->stack), (const uint8_t *)input->stack } } };
	SCOPED(kernel_unwinder_release) struct kernel_unwinder *unwinder = kernel_unwinder_create(reader);
	struct capture capture = { .registers = { [KVM_REG_SP] = input->sp, [KVM_REG_BP] = input->bp },
				   .task = { .stack_top = top,
					     .irq_stack_top = input->on_irq_stack & 1 ? top : 0 } };
	struct kernel_stack recovered, unwound;

	kernel_unwinder_unwind(unwinder, &capture, &memory, input->pc, &recovered);
	capture.flags = CAPTURE_HAS_SP;
	kernel_unwinder_unwind(unwinder, &capture, &memory, input->pc, &unwound);
	return recovered.count == 3 && unwound.count == 3 && unwound.end == STACK_FROM_USER;
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	static struct fake_guest guest;
	static struct x86_unwind_tables tables;
	struct linux_reader reader;

	if (!guest.ram) {
		fake_guest_init(&guest);
		set_entry(&guest, KERNEL_TABLE + GUEST_PAGE, 0, MODULE_PAGES | LARGE);
		index_functions(&tables.functions);
	}
	struct input *input = (struct input *)(guest.memory + MODULE_PAGES);
	struct linux_kernel_info info = { .arch = &x86_64_guest_arch,
					  .image_table = guest.space.root,
					  .stack_size = sizeof(input->stack),
					  .unwind_tables = &tables };
	fuzz_fill(input, sizeof(*input), data, size);
	orc_tables_init(&tables.orc);
	tables.orc.uses_frame_pointers = input->uses_frame_pointers & 1;
	for (size_t i = 0; i < G_N_ELEMENTS(input->counts); i++)
		orc_tables_add(&tables.orc, &guest.space,
			       &(struct orc_location){ KERNEL_IMAGE_AREA, GUEST_PAGE << i, GVA(addresses),
						       GVA(rules), input->counts[i] });
	linux_reader_init(&reader, &info, guest.ram);
	bool whole = unwind(&reader, input);
	orc_tables_deinit(&tables.orc);
	return whole;
}

void fuzz_write_seeds(const char *directory)
{
	struct input input = {
		/* A jump to the cold part, a call of the leaf, a call through a register, and a jump back. */
		.code = { { 0xe9, 0x2b }, { 0xe8, 0xeb, 0xff, 0xff, 0xff }, { 0xff, 0xd0 }, { 0xeb, 0xce } },
		.rules = { { 16, 0, 0, 0, ORC_SP, ORC_CALL },
			   { 16, 0, 0, 0, ORC_SP, ORC_CALL },
			   { 0, 0, 0, 0, ORC_SP, ORC_REGISTERS },
			   { 16, 0, 0xf0, 0xff, ORC_BP | ORC_CALLER_SP << 4, ORC_CALL },
			   { 0, 0, 0, 0, ORC_AT_SP, ORC_INTERRUPT },
			   { 0, 0, 0, 0, 0, ORC_OUTERMOST } },
		.counts = { FUNCTIONS },
		.pc = GVA(code[0][8]),
		.sp = STACK + 8UL * (SAVED - 4),
		.bp = STACK + 8UL * (SAVED - 4),
		.stack = { [SAVED - 4] = STACK + 8UL * (SAVED - 2),
			   GVA(code[1][5]),
			   0,
			   GVA(code[2][2]),
			   [SAVED + 16] = 0x401000,
			   0x33 },
	};

	for (size_t i = 0; i < FUNCTIONS; i++)
		input.addresses[i] = (int32_t)(GVA(code) + FUNCTION_SIZE * i - (GVA(addresses) + 4 * i));
	fuzz_add_seed(directory, "orc", &input, sizeof(input));
	for (size_t i = 0; i < FUNCTIONS; i++)
		input.rules[i][5] = input.rules[i][5] == ORC_OUTERMOST ? 4 : input.rules[i][5] - ORC_CALL;
	fuzz_add_seed(directory, "old-orc", &input, sizeof(input));
	input.uses_frame_pointers = true;
	fuzz_add_seed(directory, "frame-pointers", &input, sizeof(input));
}
