/*
 * Input: the number of a program, and then changes to its tables of functions, each a struct change. Those
 * are Go's own table, or .eh_frame.
 */
#include "host/symbols/binary.h"
#include "tests/fuzz/fuzz.h"

enum {
	MOST_LOOKUPS = 64
};

struct change {
	uint32_t offset; /* It wraps around. */
	uint8_t nearness; /* The offset is shifted right by so much, since a table's heading is small. */
	uint8_t bits[3]; /* These are flipped. */
};

static const struct program {
	const char *path, *section;
} programs[] = { { "build/lab/programs/spinner", ".gopclntab" }, { "build/tools/inlined", ".eh_frame" } };

static GElf_Shdr find_section(GBytes *content, const char *name)
{
	SCOPED(elf_file_release) struct elf_file *file = NULL;
	GElf_Shdr header;

	g_assert_null(elf_file_from_copy(g_bytes_get_data(content, NULL), g_bytes_get_size(content), &file));
	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		if (g_str_equal(elf_file_section_name(file, &header), name))
			return header;
	}
	g_error("there is no section %s", name);
}

static GBytes *read_changed(const struct program *program, struct cursor changes)
{
	char *bytes;
	size_t size;

	if (!g_file_get_contents(program->path, &bytes, &size, NULL))
		g_error("%s is missing: run make fuzzers", program->path);
	GBytes *content = g_bytes_new_take(bytes, size);
	GElf_Shdr section = find_section(content, program->section);
	for (struct change change; cursor_copy(&changes, &change, sizeof(change));) {
		for (size_t i = 0; i < sizeof(change.bits); i++)
			((uint8_t *)bytes)[section.sh_offset + ((change.offset >> change.nearness % 32) + i) %
								       section.sh_size] ^= change.bits[i];
	}
	return content;
}

static void look_up(struct binary *binary, uint64_t address)
{
	g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(struct inlined_call));
	struct go_function function;

	symtab_find(binary->symbols, address, &(uint64_t){ 0 });
	if (!go_table_find(binary->go, address, &function))
		return;
	g_assert_cmpuint(address - function.start, <, function.end - function.start);
	go_table_frame_size(binary->go, &function, address, &(uint64_t){ 0 });
	const char *path = go_table_line(binary->go, address).path;
	g_free(g_strconcat(function.name, path, NULL));
	go_table_find_inlined(binary->go, address, calls);
	for (size_t i = 0; i < calls->len; i++)
		g_free(g_strdup(g_array_index(calls, struct inlined_call, i).function));
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_make(data, size, false);
	const struct program *program = &programs[cursor_u8(&input) % G_N_ELEMENTS(programs)];
	struct elf_file *file;

	if (error_discard(elf_file_from_bytes(read_changed(program, input), &file)))
		return false;
	SCOPED(binary_release) struct binary *binary = binary_create(file, &(struct search_path){ 0 }, NULL);
	g_autoptr(GArray) functions = frame_functions_read(file);
	for (size_t i = size; functions->len && i < size + MOST_LOOKUPS; i++) {
		const struct frame_function *function =
			&g_array_index(functions, struct frame_function, i * 2654435761U % functions->len);
		look_up(binary, function->start + (function->end - function->start) / 2);
	}
	return functions->len;
}

void fuzz_write_seeds(const char *directory)
{
	for (size_t index = 0; index < G_N_ELEMENTS(programs); index++) {
		g_autoptr(GByteArray) seed = g_byte_array_new();
		bytes_put_u8(seed, (uint8_t)index);
		for (uint32_t i = 1; i <= 256; i++)
			bytes_put(seed, &(struct change){ i * 2654435761U, (uint8_t)(i % 4 ? 0 : i / 4) },
				  sizeof(struct change));
		fuzz_add_seed(directory, programs[index].section + 1, seed->data, seed->len);
	}
}
