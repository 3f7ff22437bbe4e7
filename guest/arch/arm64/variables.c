#include "guest/arch/arm64/variables.h"

#include "guest/arch/arm64/arm64.h"
#include "guest/linux/rodata.h"

#include <elf.h>

enum {
	MOST_INSTRUCTIONS = 128,
	MOST_LOG_BITS = 31,
};

static bool is_any(struct page_walker *space, uint64_t gva)
{
	return true;
}

static bool is_list_head(struct page_walker *space, uint64_t gva)
{
	return page_walker_word(space, page_walker_word(space, gva) + sizeof(uint64_t)) == gva;
}

/* A struct printk_ringbuffer begins with the logarithm of its size, and then a pointer. */
static bool points_to_log(struct page_walker *space, uint64_t gva)
{
	uint64_t log = page_walker_word(space, gva);

	return page_walker_word(space, log) - 1 < MOST_LOG_BITS &&
	       page_walker_translate(space, page_walker_word(space, log + sizeof(uint64_t))).present;
}

/* Each is the first variable of its shape that the function reads. */
static const struct read_variable {
	const char *name, *function;
	bool (*fits)(struct page_walker *space, uint64_t gva);
} read_variables[] = {
	{ "modules", "find_module_all", is_list_head },
	{ "bpf_kallsyms", "bpf_get_kallsym", is_list_head },
	{ "tainted_mask", "get_taint", is_any },
	{ "prb", "devkmsg_open", points_to_log },
};

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
	return (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits));
}

/* Follows the addresses that ADRP and ADD make. Returns the one that the instruction loads a word from, or 0.
 */
static uint64_t trace(uint32_t instruction, uint64_t pc, uint64_t *values)
{
	uint64_t *target = &values[instruction & 31], base = values[instruction >> 5 & 31];
	uint64_t immediate = instruction >> 10 & 0xfff, loaded;

	if ((instruction & 0x9f000000) == 0x90000000) {
		*target =
			(pc & ~0xfffULL) +
			(sign_extend((instruction >> 5 & 0x7ffff) << 2 | (instruction >> 29 & 3), 21) << 12);
		return 0;
	}
	if (instruction >> 23 == 0x122) {
		*target = base ? base + (immediate << 12 * (instruction >> 22 & 1)) : 0;
		return 0;
	}
	if (instruction >> 22 == 0x3e5) /* LDR, with an unsigned offset. */
		loaded = base + immediate * sizeof(uint64_t);
	else if ((instruction & 0xffe00400) == 0xf8400000 ||
		 (instruction & 0xffe00c00) == 0xf8400c00) /* With a signed one. */
		loaded = base + sign_extend(immediate >> 2 & 0x1ff, 9);
	else
		return 0;
	*target = 0;
	return base ? loaded : 0;
}

static uint64_t find_read(struct page_walker *space, uint64_t function, const struct read_variable *variable)
{
	uint64_t values[KVM_REGISTERS] = { 0 };
	uint32_t code[MOST_INSTRUCTIONS];

	page_walker_read(space, function, code, sizeof(code));
	for (size_t i = 0; function && i < G_N_ELEMENTS(code); i++) {
		uint64_t gva = trace(code[i], function + i * sizeof(*code), values);
		if (gva && variable->fits(space, gva))
			return gva;
	}
	return 0;
}

static uint64_t find_vdso(struct stack_segment rodata)
{
	for (size_t at = 0; at + GUEST_PAGE <= rodata.size; at += GUEST_PAGE) {
		if (!memcmp(rodata.bytes + at, ELFMAG, SELFMAG) && rodata.bytes[at + EI_CLASS] == ELFCLASS64)
			return rodata.address + at;
	}
	return 0;
}

void arm64_recover_variables(struct page_walker *space, struct linux_image *image,
			     struct stack_segment rodata)
{
	rodata_add_variables(image, rodata);
	for (const struct read_variable *variable = read_variables;
	     variable < read_variables + G_N_ELEMENTS(read_variables); variable++)
		rodata_add_variable(
			image, variable->name,
			find_read(space, linux_image_symbol(image, variable->function), variable));
	rodata_add_variable(image, "vdso_start", find_vdso(rodata));
}
