#include "host/symbols/plt.h"

#include "host/base/cursor.h"

/*
 * Linkers differ in which sections hold the stubs and in their order, so each stub is decoded for the GOT
 * slot that it jumps through, and named by that slot's relocation.
 */
enum {
	USUAL_STUB_SIZE = 16
};

static bool skip_bytes(struct cursor *code, const char *bytes)
{
	struct cursor probe = *code;
	const uint8_t *found = cursor_take(&probe, strlen(bytes));

	if (!found || memcmp(found, bytes, strlen(bytes)) != 0)
		return false;
	*code = probe;
	return true;
}

/* [endbr64] [bnd] jmp *slot(%rip) */
static uint64_t x86_slot(struct cursor code, uint64_t address)
{
	skip_bytes(&code, "\xf3\x0f\x1e\xfa");
	skip_bytes(&code, "\xf2");
	if (!skip_bytes(&code, "\xff\x25"))
		return 0;
	int32_t distance = (int32_t)cursor_u32(&code);
	return address + code.pos + (uint64_t)(int64_t)distance;
}

/* adrp x16, page; ldr x17, [x16, offset] */
static uint64_t arm64_slot(struct cursor code, uint64_t address)
{
	uint32_t adrp = cursor_u32(&code), ldr = cursor_u32(&code);

	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), sign = 1 << 20;
	return (address & ~0xfffULL) + (((pages ^ sign) - sign) << 12) + (uint64_t)(ldr >> 10 & 0xfff) * 8;
}

/* A slot that is filled by calling a resolver has no symbol, only the resolver's address. */
static bool find_resolver(Elf_Data *symbols, uint64_t address, GElf_Sym *ret)
{
	for (int i = 1; gelf_getsym(symbols, i, ret); i++) {
		if (GELF_ST_TYPE(ret->st_info) == STT_GNU_IFUNC && ret->st_value == address)
			return true;
	}
	return false;
}

static void add_slots(const struct elf_file *file, Elf_Scn *section, const GElf_Shdr *header,
		      GHashTable *slots)
{
	Elf_Scn *symbol_section = elf_getscn(file->elf, header->sh_link);
	Elf_Data *relocations = elf_getdata(section, NULL), *symbols = elf_getdata(symbol_section, NULL);
	GElf_Shdr symbols_header;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!relocations || !symbols || !gelf_getshdr(symbol_section, &symbols_header))
		return;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		int index = (int)GELF_R_SYM(relocation.r_info);
		bool resolved =
			GELF_R_TYPE(relocation.r_info) ==
			(file->header.e_machine == EM_X86_64 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE);
		if (index ? gelf_getsym(symbols, index, &symbol) != NULL
			  : resolved && find_resolver(symbols, (uint64_t)relocation.r_addend, &symbol))
			g_hash_table_insert(slots,
					    g_memdup2(&relocation.r_offset, sizeof(relocation.r_offset)),
					    elf_strptr(file->elf, symbols_header.sh_link, symbol.st_name));
	}
}

void plt_for_each(const struct elf_file *file, GStringChunk *names,
		  void (*visit)(void *context, uint64_t start, uint64_t size, const char *name),
		  void *context)
{
	g_autoptr(GHashTable) slots = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	bool x86 = file->header.e_machine == EM_X86_64;
	GElf_Shdr header;

	if (!x86 && file->header.e_machine != EM_AARCH64)
		return;
	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
			add_slots(file, section, &header, slots);
	}
	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		bool stubs = header.sh_type == SHT_PROGBITS &&
			     g_str_has_prefix(elf_file_section_name(file, &header), ".plt");
		const Elf_Data *data = stubs ? elf_rawdata(section, NULL) : NULL;
		struct cursor code = cursor_make(data ? data->d_buf : NULL, data ? data->d_size : 0, false);
		uint64_t size = header.sh_entsize ? header.sh_entsize : USUAL_STUB_SIZE;
		while (cursor_left(&code) >= size) {
			uint64_t address = header.sh_addr + code.pos;
			uint64_t slot = (x86 ? x86_slot : arm64_slot)(cursor_slice(&code, size, 1), address);
			const char *target = g_hash_table_lookup(slots, &slot);
			g_autofree char *name = target ? g_strconcat(target, "@plt", NULL) : NULL;
			if (name)
				visit(context, address, size, g_string_chunk_insert(names, name));
		}
	}
}
