#include "host/symbols/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* The words of the table's header. Those from HEADER_NAMES on are offsets in the table. */
enum {
	HEADER_COUNT = 1,
	HEADER_NAMES = 4,
	HEADER_UNITS,
	HEADER_FILES,
	HEADER_VALUES,
	HEADER_FUNCTIONS,
};

/* The words of the runtime's moduledata. Go 1.20 added two before MODULE_TYPES, and 1.27 three after it. */
enum {
	MODULE_HEADER,
	MODULE_NAMES,
	MODULE_FIRST_PC = 20,
	MODULE_TEXT = 22,
	MODULE_TYPES = 35,
	MODULE_FUNCDATA = 38,
};

/* The 32-bit fields of a function's record. Go 1.20 added one before the last. */
enum {
	FUNCTION_NAME = 1,
	FUNCTION_FRAME_SIZES = 4,
	FUNCTION_FILES,
	FUNCTION_LINES,
	FUNCTION_PCDATA_COUNT,
	FUNCTION_UNIT,
	FUNCTION_FLAGS,
};

enum {
	FLAG_TOP_FRAME = 1 << 8,
	FLAG_WRITES_SP = 2 << 8,
	FUNCDATA_COUNT_SHIFT = 24,
	PCDATA_INLINED_CALL = 2,
	FUNCDATA_INLINED_CALLS = 3,
	DEEPEST_INLINING = 100,
	MOST_VALUES = 1 << 18, /* In one function's list. */
};

struct go_table {
	const struct elf_file *file;
	bool is_1_20;
	unsigned instruction_size;
	size_t count;
	uint64_t text, funcdata;
	struct cursor names, units, files, values, functions;
};

static struct cursor from(struct cursor bytes, uint64_t offset)
{
	cursor_take(&bytes, offset);
	return bytes.overrun ? (struct cursor){ 0 } : cursor_rest(&bytes);
}

static uint64_t word_at(struct cursor bytes, uint64_t index)
{
	bytes = from(bytes, index * sizeof(uint64_t));
	return cursor_u64(&bytes);
}

/* UINT32_MAX, which stands for "none" in the table too, if it lies outside. */
static uint32_t field_at(struct cursor bytes, uint64_t index)
{
	bytes = from(bytes, index * sizeof(uint32_t));
	return cursor_peek_u32(&bytes, 0, UINT32_MAX);
}

static const char *text_at(struct cursor texts, uint32_t offset)
{
	texts = from(texts, offset);
	const char *text = cursor_string(&texts);
	return *text ? text : NULL;
}

static struct cursor bytes_at(const struct elf_file *file, uint64_t address)
{
	struct cursor bytes = elf_file_bytes_at(file, address);

	bytes.swap = (file->header.e_ident[EI_DATA] == ELFDATA2MSB) != (G_BYTE_ORDER == G_BIG_ENDIAN);
	return bytes;
}

/* @module may be the moduledata. It is if it agrees with the table that it points to. */
static bool adopt(struct go_table *table, struct cursor module)
{
	uint64_t address = word_at(module, MODULE_HEADER);
	struct cursor header = bytes_at(table->file, address);
	uint32_t magic = field_at(header, 0);

	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
	    word_at(module, MODULE_NAMES) != address + word_at(header, HEADER_NAMES) ||
	    header.size < sizeof(uint64_t) || header.data[7] != sizeof(uint64_t))
		return false;
	size_t added = magic == MAGIC_1_20 ? 2 : 0;
	/* Where the types' end was, 1.27 has a length. */
	if (word_at(module, MODULE_TYPES + added + 1) < word_at(module, MODULE_TYPES + added))
		added += 3;
	*table = (struct go_table){
		.file = table->file,
		.is_1_20 = magic == MAGIC_1_20,
		.instruction_size = header.data[6],
		.count = word_at(header, HEADER_COUNT),
		.text = word_at(module, MODULE_TEXT),
		.funcdata = word_at(module, MODULE_FUNCDATA + added),
		.names = from(header, word_at(header, HEADER_NAMES)),
		.units = from(header, word_at(header, HEADER_UNITS)),
		.files = from(header, word_at(header, HEADER_FILES)),
		.values = from(header, word_at(header, HEADER_VALUES)),
		.functions = from(header, word_at(header, HEADER_FUNCTIONS)),
	};
	return table->count < table->functions.size / sizeof(uint64_t) &&
	       word_at(module, MODULE_FIRST_PC) == table->text + field_at(table->functions, 0);
}

/* Another linker than Go's own may merge the table's section away, so it is found through the moduledata. */
static bool search_data(struct go_table *table, struct cursor data)
{
	for (; cursor_left(&data) >= MODULE_FUNCDATA * sizeof(uint64_t); cursor_u64(&data)) {
		uint64_t header_size = cursor_peek_u64(&data, MODULE_NAMES * sizeof(uint64_t), 0) -
				       cursor_peek_u64(&data, MODULE_HEADER * sizeof(uint64_t), 0);
		if (header_size - 1 < UINT8_MAX && adopt(table, cursor_rest(&data)))
			return true;
	}
	return false;
}

struct go_table *go_table_create(const struct elf_file *file)
{
	struct go_table table = { file };

	if (!elf_file_section_data(file, ".go.buildinfo"))
		return NULL;
	for (size_t i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		if (segment->p_flags & PF_W &&
		    search_data(&table,
				from(bytes_at(file, segment->p_vaddr), -segment->p_vaddr % sizeof(uint64_t))))
			return g_memdup2(&table, sizeof(table));
	}
	return NULL;
}

void go_table_destroy(struct go_table *table)
{
	g_free(table);
}

size_t go_table_count(const struct go_table *table)
{
	return table ? table->count : 0;
}

/* The list has each function's start and the offset of its record, and then the end of the last. */
static uint64_t start_at(const struct go_table *table, size_t index)
{
	return table->text + field_at(table->functions, 2 * index);
}

static uint32_t flags_of(const struct go_table *table, struct cursor record)
{
	return field_at(record, FUNCTION_FLAGS + table->is_1_20);
}

bool go_table_at(const struct go_table *table, size_t index, struct go_function *ret)
{
	if (index >= go_table_count(table))
		return false;
	struct cursor record = from(table->functions, field_at(table->functions, 2 * index + 1));
	uint32_t flags = flags_of(table, record);
	*ret = (struct go_function){ start_at(table, index),
				     start_at(table, index + 1),
				     text_at(table->names, field_at(record, FUNCTION_NAME)),
				     flags & FLAG_TOP_FRAME,
				     flags & FLAG_WRITES_SP,
				     record };
	return ret->name && ret->start < ret->end && table->text + field_at(record, 0) == ret->start;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *ret)
{
	size_t low = 0;

	for (size_t high = go_table_count(table); low + 1 < high;) {
		size_t middle = low + (high - low) / 2;
		*(start_at(table, middle) <= address ? &low : &high) = middle;
	}
	return go_table_at(table, low, ret) && address >= ret->start && address < ret->end;
}

/*
 * The value at @address in the list that the record's field @index leads to, or -1. A list has pairs of
 * varints: a change of the value, with its sign in the lowest bit, and for how many instructions that then
 * holds.
 */
static int32_t value_at(const struct go_table *table, const struct go_function *function, size_t index,
			uint64_t address)
{
	uint32_t offset = field_at(function->record, index), value = UINT32_MAX;
	struct cursor list = from(table->values, offset);
	uint64_t end = function->start;

	for (size_t i = 0; offset && i < MOST_VALUES; i++) {
		uint32_t change = (uint32_t)cursor_varint(&list);
		end += cursor_varint(&list) * table->instruction_size;
		if (list.overrun || (!change && i))
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		if (address < end)
			return (int32_t)value;
	}
	return -1;
}

static struct source_line line_in(const struct go_table *table, const struct go_function *function,
				  uint64_t address)
{
	int32_t file = value_at(table, function, FUNCTION_FILES, address),
		line = value_at(table, function, FUNCTION_LINES, address);
	uint64_t place = (uint64_t)field_at(function->record, FUNCTION_UNIT) + (uint32_t)file;

	return file < 0 || line < 0
		       ? (struct source_line){ 0 }
		       : (struct source_line){ text_at(table->files, field_at(table->units, place)), line };
}

struct source_line go_table_line(const struct go_table *table, uint64_t address)
{
	struct go_function function;

	return go_table_find(table, address, &function) ? line_in(table, &function, address)
							: (struct source_line){ 0 };
}

/* A record ends with the offsets of its lists of values, and then with those of its other data. */
void go_table_find_inlined(const struct go_table *table, uint64_t address, GArray *calls)
{
	struct go_function function;

	if (!go_table_find(table, address, &function))
		return;
	size_t lists = FUNCTION_FLAGS + table->is_1_20 + 1,
	       list_count = field_at(function.record, FUNCTION_PCDATA_COUNT);
	uint32_t offset = field_at(function.record, lists + list_count + FUNCDATA_INLINED_CALLS);
	if (list_count <= PCDATA_INLINED_CALL || offset == UINT32_MAX ||
	    flags_of(table, function.record) >> FUNCDATA_COUNT_SHIFT <= FUNCDATA_INLINED_CALLS)
		return;
	/* An entry has the callee's name, and next the offset of an instruction that has the call's line. */
	struct cursor entries = bytes_at(table->file, table->funcdata + offset);
	size_t entry_fields = table->is_1_20 ? 4 : 5, name_field = table->is_1_20 ? 1 : 3,
	       before = calls->len;
	for (int32_t entry;
	     (entry = value_at(table, &function, lists + PCDATA_INLINED_CALL, address)) >= 0;) {
		size_t field = (size_t)entry * entry_fields + name_field;
		address = function.start + field_at(entries, field + 1);
		struct inlined_call call = { text_at(table->names, field_at(entries, field)),
					     line_in(table, &function, address) };
		if (!call.function || address >= function.end || calls->len - before == DEEPEST_INLINING) {
			g_array_set_size(calls, (guint)before);
			return;
		}
		g_array_append_val(calls, call);
	}
}

bool go_table_frame_size(const struct go_table *table, const struct go_function *function, uint64_t address,
			 uint64_t *ret)
{
	int32_t size = value_at(table, function, FUNCTION_FRAME_SIZES, address);

	*ret = (uint64_t)size;
	return size >= 0;
}
