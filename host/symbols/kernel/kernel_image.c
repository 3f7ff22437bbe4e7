#include "host/symbols/kernel/kernel_image.h"

#include "host/symbols/elf_symbols.h"
#include "host/symbols/kernel/kallsyms_build.h"
#include "host/symbols/kernel/kallsyms_tables.h"

static struct error *read_symtab(struct kernel_symbols *linked, const struct binary *image)
{
	const struct elf_file *file = image->debug ? image->debug : image->file;
	uint64_t edges[4], values[WELL_KNOWN_SYMBOLS];

	elf_symbol_values(file, (const char *[]){ "_text", "_stext", "_etext", "_edata" },
			  G_N_ELEMENTS(edges), edges);
	elf_symbol_values(file, well_known_names, WELL_KNOWN_SYMBOLS, values);
	linked->text_address = edges[0];
	linked->stext_address = edges[1];
	linked->etext_address = edges[2];
	linked->edata_address = edges[3];
	uint64_t start = linked->text_address ? linked->text_address : linked->stext_address;
	if (!start)
		return error_new("it is not a Linux kernel: it has neither _text nor _stext");
	linked->text = (struct code_region){
		.start = start,
		.size = edges[2] > start ? edges[2] - start : 1U << 30,
		.symbols = symtab_share(image->symbols),
		.origin = start,
	};
	for (int mark = 0; mark < WELL_KNOWN_SYMBOLS; mark++)
		linked->well_known[mark] = values[mark] ? values[mark] - start : 0;
	return NULL;
}

static struct error *read_tables(struct kernel_symbols *linked, const struct elf_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		const Elf_Data *data = g_str_equal(elf_file_section_name(file, &header), ".rodata")
					       ? elf_rawdata(section, NULL)
					       : NULL;
		if (!data || !data->d_buf)
			continue;
		SCOPED(kallsyms_list_deinit) struct kallsyms_list list;
		kallsyms_list_init(&list);
		TRY(error_wrap(kallsyms_tables_decode(data->d_buf, data->d_size, header.sh_addr, &list),
			       "no symbol table"));
		return kallsyms_build(list.entries, NULL, linked);
	}
	return error_new("it is not a Linux kernel: it has neither symbols nor .rodata");
}

struct error *kernel_image_use(struct kernel_symbols *kernel, struct binary *image)
{
	SCOPED(kernel_symbols_release) struct kernel_symbols *linked = kernel_symbols_create("");
	const struct build_id *id = &image->file->build_id;

	binary_destroy(kernel->image);
	kernel->image = image;
	TRY(image->stripped ? read_tables(linked, image->file) : read_symtab(linked, image));

	uint64_t slide = 0;
	kernel->is_unrelocated = !kernel_symbols_slide(kernel, linked, &slide);
	symtab_destroy(kernel->text.symbols);
	kernel->text = linked->text;
	linked->text.symbols = NULL;
	symtab_destroy(kernel->variables);
	kernel->variables = TAKE(linked->variables);
	memcpy(kernel->well_known, linked->well_known, sizeof(kernel->well_known));
	kernel->text.build_id = *id;
	kernel->image_start = kernel->text.start;
	kernel->text.start += slide;
	kernel->text_address = linked->text_address ? linked->text_address + slide : 0;
	kernel->stext_address = linked->stext_address ? linked->stext_address + slide : 0;
	kernel->etext_address = linked->etext_address ? linked->etext_address + slide : 0;
	kernel->edata_address = linked->edata_address ? linked->edata_address + slide : 0;
	return NULL;
}

bool kernel_image_is_linux(const struct elf_file *file)
{
	return elf_file_section_data(file, "__ex_table");
}

bool kernel_image_has_start(const struct elf_file *file)
{
	uint64_t starts[2];

	if (kernel_image_is_linux(file) || !elf_has_symtab(file))
		return true;
	elf_symbol_values(file, (const char *[]){ "_text", "_stext" }, G_N_ELEMENTS(starts), starts);
	return starts[0] || starts[1];
}
