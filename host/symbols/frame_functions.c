#include "host/symbols/frame_functions.h"

#include "host/symbols/go_table.h"

#include <elfutils/libdw.h>

static int compare_starts(const void *left, const void *right)
{
	const struct frame_function *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

/* Compilers write a start as 32 bits that count from their own place. One that does not lead to code is left
 * out. */
static void add_entries(const struct elf_file *file, Elf_Data *data, uint64_t section_address,
			GArray *functions)
{
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off offset = 0, next;
	     !dwarf_next_cfi(file->header.e_ident, data, true, offset, &next, &entry); offset = next) {
		if (dwarf_cfi_cie_p(&entry))
			continue;
		struct cursor fields =
			cursor_make(entry.fde.start, (size_t)(entry.fde.end - entry.fde.start), false);
		uint64_t start = section_address +
				 (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf) +
				 (uint64_t)(int32_t)cursor_u32(&fields);
		uint32_t size = cursor_u32(&fields);
		if (size && elf_file_bytes_at(file, start).size >= size)
			g_array_append_vals(functions, &(struct frame_function){ start, start + size }, 1);
	}
}

GArray *frame_functions_read(const struct elf_file *file)
{
	GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct frame_function));
	SCOPED(go_table_release) struct go_table *go = go_table_create(file);
	struct go_function function;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		Elf_Data *data = g_str_equal(elf_file_section_name(file, &header), ".eh_frame")
					 ? elf_rawdata(section, NULL)
					 : NULL;
		if (data && data->d_buf)
			add_entries(file, data, header.sh_addr, functions);
	}
	for (size_t i = 0; i < go_table_count(go); i++) {
		if (go_table_at(go, i, &function) &&
		    elf_file_bytes_at(file, function.start).size >= function.end - function.start)
			g_array_append_vals(functions,
					    &(struct frame_function){ function.start, function.end }, 1);
	}
	g_array_sort(functions, compare_starts);
	return functions;
}

static int compare_with_function(const void *address, const void *element)
{
	const struct frame_function *function = element;

	return (*(const uint64_t *)address >= function->end) - (*(const uint64_t *)address < function->start);
}

const struct frame_function *frame_functions_find(const GArray *functions, uint64_t address)
{
	return functions->len ? bsearch(&address, functions->data, functions->len,
					sizeof(struct frame_function), compare_with_function)
			      : NULL;
}
