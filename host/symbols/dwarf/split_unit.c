#include "host/symbols/dwarf/split_unit.h"

#include "host/symbols/dwarf/debug_sections.h"

#include <dwarf.h>

enum part {
	INFO,
	ABBREV,
	STR_OFFSETS,
	RNGLISTS,
	STR,
	ADDR, /* These two stay in the program. */
	RANGES,
	PART_COUNT,
};

static const struct {
	const char *name;
	uint32_t column; /* In a package's index, or 0 for what its units share. */
} kinds[PART_COUNT] = {
	{ ".debug_info", 1 }, { ".debug_abbrev", 3 }, { ".debug_str_offsets", 6 }, { ".debug_rnglists", 8 },
	{ ".debug_str" },     { ".debug_addr" },      { ".debug_ranges" },
};

enum {
	MOST_INFO_SECTIONS = 65536, /* With -fdebug-types-section, gcc writes one for each type. */
	FIRST_LIST = 2, /* dwarf_ranges() gives the positions 0 and 1 a meaning. */
};

struct split_unit {
	struct cursor parts[PART_COUNT];
	GString *section_names;
	Elf *elf;
	Dwarf *dwarf;
	Dwarf_Die root;
	Dwarf_Addr base; /* The skeleton unit's base address, which range lists count from. */
	Dwarf_Half version;
	uint8_t address_size, offset_size;
};

static struct cursor from(struct cursor section, uint64_t offset)
{
	return cursor_take(&section, offset) ? cursor_rest(&section) : cursor_make("", 0, false);
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &(Dwarf_Attribute){ 0 }), &number) ? 0 : number;
}

/* Narrows the parts to the unit @id, by the index of a package (DWARF 5, 7.3.5.3). */
static bool narrow_by_index(struct cursor index, uint64_t id, struct cursor *parts)
{
	cursor_u32(&index);
	uint64_t columns = cursor_u32(&index), units = cursor_u32(&index), slots = cursor_u32(&index);
	struct cursor ids = cursor_slice(&index, slots, 8), rows = cursor_slice(&index, slots, 4);
	struct cursor heads = cursor_slice(&index, columns, 4);
	struct cursor offsets = cursor_slice(&index, units * columns, 4);
	struct cursor sizes = cursor_slice(&index, units * columns, 4);
	uint64_t row = 0;

	while (!row && cursor_left(&rows)) {
		uint32_t in_slot = cursor_u32(&rows);
		row = cursor_u64(&ids) == id ? in_slot : 0;
	}
	if (index.overrun || !row || row > units)
		return false;
	offsets = from(offsets, (row - 1) * columns * 4);
	sizes = from(sizes, (row - 1) * columns * 4);
	while (cursor_left(&heads)) {
		uint32_t column = cursor_u32(&heads), offset = cursor_u32(&offsets),
			 size = cursor_u32(&sizes);
		for (int part = 0; part < STR; part++) {
			struct cursor rest = from(parts[part], offset);
			if (kinds[part].column == column)
				parts[part] = cursor_slice(&rest, size, 1);
		}
	}
	return true;
}

static size_t add_section(struct split_unit *unit, const char *name, uint32_t type, const void *bytes,
			  size_t size)
{
	Elf_Scn *section = elf_newscn(unit->elf);
	Elf_Data *data = elf_newdata(section);
	GElf_Shdr header = { .sh_name = name ? (uint32_t)unit->section_names->len : 0,
			     .sh_type = type,
			     .sh_size = size };

	if (name)
		g_string_append_len(unit->section_names, name, (gssize)strlen(name) + 1);
	if (!data || !gelf_update_shdr(section, &header))
		return SHN_UNDEF;
	data->d_buf = (void *)bytes;
	data->d_size = size;
	return elf_ndxscn(section);
}

static void close_sections(struct split_unit *unit)
{
	g_clear_pointer(&unit->dwarf, dwarf_end);
	g_clear_pointer(&unit->elf, elf_end);
}

static bool open_sections(struct split_unit *unit, const struct elf_file *split)
{
	GElf_Ehdr header = split->header;

	close_sections(unit);
	unit->elf = elf_clone(split->elf, ELF_C_EMPTY);
	if (!gelf_newehdr(unit->elf, header.e_ident[EI_CLASS]))
		return false;
	g_string_assign(unit->section_names, "");
	g_string_append_c(unit->section_names, '\0');
	for (int part = 0; part < PART_COUNT; part++) {
		if (unit->parts[part].size)
			add_section(unit, kinds[part].name, SHT_PROGBITS, unit->parts[part].data,
				    unit->parts[part].size);
	}
	header.e_shstrndx = (uint16_t)add_section(unit, NULL, SHT_STRTAB, unit->section_names->str,
						  unit->section_names->len);
	if (gelf_update_ehdr(unit->elf, &header))
		unit->dwarf = dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL);
	return unit->dwarf;
}

static bool find_root(struct split_unit *unit, uint64_t wanted)
{
	uint64_t id;

	for (Dwarf_CU *each = NULL;
	     !dwarf_get_units(unit->dwarf, each, &each, NULL, NULL, &unit->root, NULL);) {
		if (!dwarf_cu_info(each, &unit->version, NULL, NULL, NULL, &id, &unit->address_size,
				   &unit->offset_size) &&
		    id == wanted)
			return true;
	}
	return false;
}

struct split_unit *split_unit_create(const struct elf_file *program, Dwarf_Die *skeleton,
				     const struct elf_file *split)
{
	SCOPED(split_unit_release) struct split_unit *unit = g_new0(struct split_unit, 1);
	struct cursor index = debug_sections_find(split, ".debug_cu_index", 0);
	uint64_t id;

	unit->section_names = g_string_new(NULL);
	for (int part = 0; part <= STR; part++) {
		g_autofree char *name = g_strconcat(kinds[part].name, ".dwo", NULL);
		unit->parts[part] = debug_sections_find(split, name, 0);
	}
	unit->parts[ADDR] =
		from(debug_sections_find(program, kinds[ADDR].name, 0),
		     number_of(skeleton, DW_AT_addr_base) | number_of(skeleton, DW_AT_GNU_addr_base));
	unit->parts[RANGES] = from(debug_sections_find(program, kinds[RANGES].name, 0),
				   number_of(skeleton, DW_AT_GNU_ranges_base));
	if (dwarf_lowpc(skeleton, &unit->base))
		unit->base = 0;
	if (dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) ||
	    (index.size && !narrow_by_index(index, id, unit->parts)))
		return NULL;
	for (size_t next = 1; unit->parts[INFO].size && next <= MOST_INFO_SECTIONS; next++) {
		if (open_sections(unit, split) && find_root(unit, id))
			return TAKE(unit);
		unit->parts[INFO] = debug_sections_find(split, ".debug_info.dwo", next);
	}
	return NULL;
}

void split_unit_destroy(struct split_unit *unit)
{
	if (!unit)
		return;
	close_sections(unit);
	g_string_free(unit->section_names, TRUE);
	g_free(unit);
}

Dwarf_Die *split_unit_root(struct split_unit *unit)
{
	return &unit->root;
}

static uint64_t read_number(struct cursor *cur, uint8_t size)
{
	return size == 4 ? cursor_u32(cur) : cursor_u64(cur);
}

/* A list of DWARF 4 can lie at offset 0, where dwarf_ranges() would start over with its own base. */
static ptrdiff_t next_old_range(const struct split_unit *unit, uint64_t offset, Dwarf_Addr *base,
				Dwarf_Addr *start, Dwarf_Addr *end)
{
	struct cursor list = from(unit->parts[RANGES], offset);
	uint64_t new_base = unit->address_size == 4 ? UINT32_MAX : UINT64_MAX;

	for (;;) {
		*start = read_number(&list, unit->address_size);
		*end = read_number(&list, unit->address_size);
		if (list.overrun || (!*start && !*end))
			return 0;
		if (*start != new_base)
			break;
		*base = *end;
	}
	*start += *base;
	*end += *base;
	return (ptrdiff_t)(offset + list.pos + FIRST_LIST);
}

/* A DW_FORM_rnglistx indexes the offset table after the section's header. Offsets count from that table. */
static uint64_t find_list(const struct split_unit *unit, Dwarf_Attribute *ranges)
{
	uint64_t header_size = unit->offset_size == 4 ? 12 : 20;
	Dwarf_Word value;

	if (dwarf_formudata(ranges, &value))
		return UINT32_MAX;
	if (dwarf_whatform(ranges) != DW_FORM_rnglistx)
		return value;
	struct cursor entry = from(unit->parts[RNGLISTS], header_size + value * unit->offset_size);
	return header_size + read_number(&entry, unit->offset_size);
}

ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t at, Dwarf_Addr *base,
			    Dwarf_Addr *start, Dwarf_Addr *end)
{
	Dwarf_Attribute ranges;

	if (!unit || !dwarf_attr(die, DW_AT_ranges, &ranges))
		return dwarf_ranges(die, at, base, start, end);
	if (!at)
		*base = unit->base;
	if (unit->version < 5)
		return next_old_range(unit, at ? (uint64_t)at - FIRST_LIST : find_list(unit, &ranges), base,
				      start, end);
	return dwarf_ranges(die, at ? at : (ptrdiff_t)find_list(unit, &ranges), base, start, end);
}
