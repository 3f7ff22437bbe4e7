#include "guest/unwind/sampled_code.h"

#include "host/base/intern.h"
#include "host/perfdata/notes/task_notes.h"

enum {
	LONGEST_FUNCTION = 128 << 10,
	MAX_KEPT_SIZE = 16 << 20,
	MAX_GIVEN_SIZE = 1 << 20,
};

struct function {
	uint32_t file;
	uint64_t file_off, samples;
	size_t start, size; /* In the bytes. */
};

struct sampled_code {
	struct intern keys;
	GArray *functions; /* By the id of their keys. */
	GByteArray *bytes;
};

struct sampled_code *sampled_code_create(void)
{
	struct sampled_code code = { .functions = g_array_new(FALSE, FALSE, sizeof(struct function)),
				     .bytes = g_byte_array_new() };

	intern_init(&code.keys, 2, 0);
	return g_memdup2(&code, sizeof(code));
}

void sampled_code_destroy(struct sampled_code *code)
{
	intern_deinit(&code->keys);
	g_array_unref(code->functions);
	g_byte_array_unref(code->bytes);
	g_free(code);
}

void sampled_code_count(struct sampled_code *code, const struct guest_file *file, uint64_t file_off)
{
	struct code_place place = guest_file_place(file, file_off);
	uint64_t start;

	if (!place.binary || code->bytes->len > MAX_KEPT_SIZE ||
	    !symtab_find(place.binary->symbols, place.address, &start))
		return;
	file_off -= place.address - start;
	uint32_t id = intern_add(&code->keys, (uint64_t[]){ file->number, file_off });
	if (id == code->functions->len) {
		struct cursor bytes = elf_file_bytes_at(place.binary->file, start);
		size_t size = symtab_size_at(place.binary->symbols, start);
		struct function function = { file->number, file_off, 0, code->bytes->len,
					     MIN(MIN(size, bytes.size), LONGEST_FUNCTION) };
		bytes_put(code->bytes, bytes.data, function.size);
		g_array_append_val(code->functions, function);
	}
	g_array_index(code->functions, struct function, id).samples++;
}

static int compare_busiest_first(const void *left, const void *right)
{
	const struct function *a = left, *b = right;
	return (a->samples < b->samples) - (a->samples > b->samples);
}

void sampled_code_give(struct sampled_code *code, struct guest *guest)
{
	size_t given = 0;

	if (!code->functions->len)
		return;
	g_array_sort(code->functions, compare_busiest_first);
	for (size_t i = 0; i < code->functions->len && given < MAX_GIVEN_SIZE; i++) {
		const struct function *function = &g_array_index(code->functions, struct function, i);
		if (!function->size)
			continue;
		struct note *note = task_entries_note(NOTE_TASK_CODE, OWN_VM, function->file);
		task_entry_put(note, function->file_off, code->bytes->data + function->start, function->size);
		guest_put_note(guest, note);
		given += function->size;
	}
	g_array_set_size(code->functions, 0);
	g_byte_array_set_size(code->bytes, 0);
	intern_deinit(&code->keys);
	intern_init(&code->keys, 2, 0);
}
