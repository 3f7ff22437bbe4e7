#include "guest/arch/x86_64/program_code.h"

#include "guest/arch/x86_64/branches.h"
#include "host/symbols/plt.h"

enum {
	OPCODE_LEA = 0x8d,
	LONGEST_PATTERN = 6,
};

static void mark(struct program_code *code, uint64_t address, enum function_use use, bool only_start)
{
	const struct frame_function *all = (const struct frame_function *)code->functions->data;

	if (address < all[0].start || address >= all[code->functions->len - 1].end)
		return;
	const struct frame_function *function = frame_functions_find(code->functions, address);
	if (function && (!only_start || function->start == address))
		code->uses[function - all] |= use;
}

/* Code that is not position-independent has addresses as plain numbers. */
static void search_function(struct program_code *code, const struct frame_function *function)
{
	struct cursor bytes = elf_file_bytes_at(code->file, function->start);
	size_t size = function->end - function->start;

	for (size_t at = 0; at < size && at + LONGEST_PATTERN <= bytes.size; at++) {
		const uint8_t *here = bytes.data + at;
		uint64_t address = function->start + at, jump = direct_jump_target(here, address);
		if (*here == OPCODE_CALL)
			mark(code, relative_target(address + 5, here + 1), USE_CALLED, true);
		else if (*here == OPCODE_LEA && (here[1] & 0xc7) == 5)
			mark(code, relative_target(address + 6, here + 2), USE_POINTED_TO, true);
		else if (jump && jump - function->start >= size)
			mark(code, jump, USE_POINTED_TO, *here == OPCODE_SHORT_JUMP);
		if (code->file->header.e_type == ET_EXEC)
			mark(code, relative_target(0, here), USE_POINTED_TO, true);
	}
}

/* This finds tables of functions, relocations and exported symbols alike. */
static void search_words(struct program_code *code, const GElf_Phdr *segment)
{
	struct cursor words =
		elf_file_bytes_at(code->file, segment->p_vaddr + -segment->p_vaddr % sizeof(uint64_t));

	while (cursor_left(&words) >= sizeof(uint64_t))
		mark(code, cursor_u64(&words), USE_POINTED_TO, true);
}

struct program_code *program_code_create(const struct elf_file *file)
{
	struct program_code *code = g_new0(struct program_code, 1);
	GElf_Shdr header;

	code->file = file;
	code->functions = frame_functions_read(file);
	code->slots = plt_slots_read(file);
	code->uses = g_malloc0(code->functions->len);
	for (size_t i = 0; i < code->functions->len; i++)
		search_function(code, &g_array_index(code->functions, struct frame_function, i));
	for (size_t i = 0; code->functions->len && i < file->segments->len; i++)
		search_words(code, &g_array_index(file->segments, GElf_Phdr, i));
	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		const char *name = elf_file_section_name(file, &header);
		if (g_str_equal(name, ".got") || g_str_equal(name, ".got.plt"))
			code->offset_tables[g_str_equal(name, ".got")] =
				(struct frame_function){ header.sh_addr, header.sh_addr + header.sh_size };
		if (g_str_has_prefix(name, ".plt"))
			code->stubs =
				(struct frame_function){ code->stubs.end ? code->stubs.start : header.sh_addr,
							 header.sh_addr + header.sh_size };
	}
	return code;
}

void program_code_destroy(struct program_code *code)
{
	g_array_unref(code->functions);
	g_hash_table_unref(code->slots);
	g_free(code->uses);
	g_free(code);
}

bool program_code_is_offset_table(const struct program_code *code, uint64_t address)
{
	for (size_t i = 0; i < G_N_ELEMENTS(code->offset_tables); i++) {
		if (address >= code->offset_tables[i].start && address < code->offset_tables[i].end)
			return true;
	}
	return false;
}
