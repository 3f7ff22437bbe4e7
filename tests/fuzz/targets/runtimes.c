/* Input: a process's memory, which is also its JIT's file and its captured Python frame. */
#include "guest/memory/ram.h"
#include "guest/runtimes/hotspot.h"
#include "guest/runtimes/jit_file.h"
#include "guest/runtimes/python_code.h"
#include "guest/unwind/user_stacks.h"
#include "tests/fuzz/fuzz.h"

#define AT(field) (START + offsetof(struct input, field))

enum {
	START = 0x10000
};

/* As CPython 3.12 has them. */
struct input {
	char jit[128];
	struct python_frame frame;
	uint64_t runtime[4], interpreter[10], thread[3];
	uint64_t code[25], table[5], text[6];
};

static bool read_process(void *input, const uint64_t *key, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset = MIN(address - START, sizeof(struct input));

	memcpy(buffer, (char *)input + offset, MIN(size, sizeof(struct input) - offset));
	return size <= sizeof(struct input) - offset;
}

static bool stat_file(void *input, const struct guest_file *file, struct file_status *ret)
{
	*ret = (struct file_status){ file->size };
	return true;
}

static uint64_t read_pages(void *input, const struct guest_file *file, uint64_t first, size_t count,
			   uint8_t *buffer)
{
	memcpy(buffer, input, sizeof(struct input));
	return !first;
}

static bool follow_jit(const struct address_space *space, struct guest_file *file, bool is_dump)
{
	struct jit_file jit = { file, is_dump };

	for (file->size = 1; file->size < sizeof(struct input); file->size *= 4)
		jit_file_update(&jit, &(struct link){ .now_ns = file->size });
	const struct jit_entry *entry = jit_table_find(jit.table, AT(code), UINT64_MAX);
	if (entry) {
		jit_file_has_code(&jit, space, entry);
		hotspot_has_code(space, entry->start, entry->end);
	}
	bool is_found = entry;
	jit_file_forget(&jit);
	return is_found;
}

static bool follow_python(const struct address_space *space, const struct input *input)
{
	struct guest guest = { .results = g_byte_array_new() };
	struct python_place place;

	guest.user_stacks = user_stacks_create(&guest, -1);
	struct runtime_names *names = runtime_names_create(&guest);
	struct python_codes *codes = python_codes_create(names);
	bool is_named = python_locate(space, address_space_find(space, START), &place) &&
			address_is_of_runtime(python_codes_name(codes, space, place.layout, &input->frame));
	python_codes_destroy(codes);
	runtime_names_destroy(names);
	user_stacks_destroy(guest.user_stacks);
	guest_deinit(&guest);
	return is_named;
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	struct input input;
	const struct file_cache cache = {
		.read_process = read_process, .stat = stat_file, .read_pages = read_pages, .context = &input
	};
	struct guest_file file = { .cache = &cache, .data_size = sizeof(input) };
	struct address_space *space = address_space_create(1);

	fuzz_fill(&input, sizeof(input), data, size);
	g_array_append_vals(space->maps, &(struct code_map){ START, START + GUEST_PAGE, 0, &file }, 1);
	bool is_in_map = follow_jit(space, &file, false), is_in_dump = follow_jit(space, &file, true);
	bool is_named = follow_python(space, &input);
	address_space_destroy(space);
	return is_named && (is_in_map || is_in_dump);
}

void fuzz_write_seeds(const char *directory)
{
	const uint64_t dump[] = { 0x14a695444, 16, 72ULL << 32, 0, 0, 0, AT(code), 8, 0, 'f' };
	struct input input = {
		.frame = { AT(code), python_stamp(python_stamp(python_stamp(0, AT(text)), AT(table)), 'f'),
			   AT(code[24]) },
		.runtime = { 1, AT(interpreter), AT(interpreter), 1 },
		.interpreter = { [9] = AT(thread) },
		.thread = { [2] = AT(interpreter) },
		.code = { [2] = 4, [14] = AT(text), [16] = AT(text), AT(table) },
		.table = { [2] = 2, [4] = 0x02e8 },
		.text = { [2] = 1, [4] = 0x64, 'f' },
	};

	g_snprintf(input.jit, sizeof(input.jit), "%zx 8 a function\n", AT(code));
	fuzz_add_seed(directory, "map", &input, sizeof(input));
	memcpy(input.jit, dump, sizeof(dump));
	fuzz_add_seed(directory, "dump", &input, sizeof(input));
}
