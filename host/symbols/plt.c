#include "host/symbols/plt.h"

#include "host/arch/arch.h"
#include "host/arch/instructions.h"

/*
 * Linkers differ in which sections hold the stubs and in their order, so each stub is decoded for the GOT
 * slot that it jumps through, and named by that slot's relocation.
 */
enum {
	USUAL_STUB_SIZE = 16
};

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
		      unsigned irelative, GHashTable *slots)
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
		bool resolved = GELF_R_TYPE(relocation.r_info) == irelative;
		if (index ? !gelf_getsym(symbols, index, &symbol)
			  : !resolved || !find_resolver(symbols, (uint64_t)relocation.r_addend, &symbol))
			continue;
		bool is_own = GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF;
		struct plt_slot slot = { relocation.r_offset,
					 elf_strptr(file->elf, symbols_header.sh_link, symbol.st_name),
					 is_own ? symbol.st_value : 0 };
		g_hash_table_add(slots, g_memdup2(&slot, sizeof(slot)));
	}
}

GHashTable *plt_slots_read(const struct elf_file *file)
{
	GHashTable *slots = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	const struct arch_instructions *arch = arch_of_elf(file->header.e_machine)->instructions;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; arch && (section = elf_file_next_section(file, section, &header));) {
		if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
			add_slots(file, section, &header, arch->irelative_relocation, slots);
	}
	return slots;
}

void plt_for_each(const struct elf_file *file, GStringChunk *names,
		  void (*visit)(void *context, uint64_t start, uint64_t size, const char *name),
		  void *context)
{
	const struct arch_instructions *arch = arch_of_elf(file->header.e_machine)->instructions;
	GElf_Shdr header;

	if (!arch || !arch->plt_slot)
		return;
	g_autoptr(GHashTable) slots = plt_slots_read(file);
	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		bool stubs = header.sh_type == SHT_PROGBITS &&
			     g_str_has_prefix(elf_file_section_name(file, &header), ".plt");
		const Elf_Data *data = stubs ? elf_rawdata(section, NULL) : NULL;
		struct cursor code = cursor_make(data ? data->d_buf : NULL, data ? data->d_size : 0, false);
		uint64_t size = header.sh_entsize ? header.sh_entsize : USUAL_STUB_SIZE;
		while (cursor_left(&code) >= size) {
			uint64_t address = header.sh_addr + code.pos;
			uint64_t slot = arch->plt_slot(cursor_slice(&code, size, 1), address);
			const struct plt_slot *target = g_hash_table_lookup(slots, &slot);
			g_autofree char *name = target ? g_strconcat(target->name, "@plt", NULL) : NULL;
			if (name)
				visit(context, address, size, g_string_chunk_insert(names, name));
		}
	}
}
