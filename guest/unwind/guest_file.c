#include "guest/unwind/guest_file.h"

#include "guest/worker/guest.h"
#include "host/perfdata/notes/task_notes.h"

enum {
	MOST_STORED_LINES = 1 << 16
};

struct guest_file *guest_file_create(uint32_t number, const char *path)
{
	struct guest_file *file = g_new(struct guest_file, 1);

	*file = (struct guest_file){
		.number = number,
		.path = g_strdup(path),
		.disk_paths = g_ptr_array_new_with_free_func(g_free),
		.waiting = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
	};
	g_ptr_array_add(file->disk_paths, g_strdup(path));
	return file;
}

void guest_file_destroy(struct guest_file *file)
{
	binary_destroy(file->binary);
	note_release(&file->names);
	note_release(&file->lines);
	g_clear_pointer(&file->stored_lines, g_hash_table_unref);
	g_clear_pointer(&file->stored, g_hash_table_unref);
	g_array_unref(file->waiting);
	g_ptr_array_unref(file->disk_paths);
	g_free(file->unresolved_reason);
	g_free(file->checksum);
	g_free(file->cache_key);
	g_free(file->path);
	g_free(file);
}

struct code_place guest_file_place(const struct guest_file *file, uint64_t file_off)
{
	struct code_place place = { .is_code = true, .address = file_off };

	if (file->binary && elf_file_address(file->binary->file, file_off, &place.address))
		place.binary = file->binary;
	return place;
}

static void store_go_lines(struct guest_file *file, uint64_t file_off, uint64_t address)
{
	if (!file->stored_lines)
		file->stored_lines = g_hash_table_new(NULL, NULL);
	if (g_hash_table_size(file->stored_lines) == MOST_STORED_LINES ||
	    !g_hash_table_add(file->stored_lines, GSIZE_TO_POINTER(file_off)))
		return;
	g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(struct inlined_call));
	g_autoptr(GByteArray) lines = g_byte_array_new();
	struct source_line line = go_table_line(file->binary->go, address);
	go_table_find_inlined(file->binary->go, address, calls);
	for (size_t i = 0; i < calls->len; i++) {
		const struct inlined_call *call = &g_array_index(calls, struct inlined_call, i);
		task_line_put(lines, &(struct task_line){ call->function, line.path, (uint32_t)line.number });
		line = call->caller;
	}
	task_line_put(lines, &(struct task_line){ NULL, line.path, (uint32_t)line.number });
	if (!file->lines)
		file->lines = task_entries_note(NOTE_TASK_LINES, OWN_VM, file->number);
	task_entry_put(file->lines, file_off, lines->data, lines->len);
}

struct code_place guest_file_visit(struct guest_file *file, uint64_t file_off)
{
	struct code_place place = guest_file_place(file, file_off);
	uint64_t start = 0;
	const char *name = place.binary ? symtab_find(place.binary->symbols, place.address, &start) : NULL;
	const struct frame_function *unnamed =
		place.binary && !name ? binary_function_at(file->binary, place.address) : NULL;
	if (name && place.binary->go)
		store_go_lines(file, file_off, place.address);
	if (unnamed) {
		name = "";
		start = unnamed->start;
	}
	uint64_t size = place.address - start + 1;
	bool is_news =
		!file->stored ||
		(name && GPOINTER_TO_SIZE(g_hash_table_lookup(file->stored, GSIZE_TO_POINTER(start))) < size);
	if (!is_news || !file->unresolved_reason)
		return place;
	if (!file->stored)
		file->stored = g_hash_table_new(NULL, NULL);
	if (!file->names)
		file->names = guest_note_names(OWN_VM, file->number, place.address - file_off,
					       file->unresolved_reason);
	if (name) {
		g_hash_table_insert(file->stored, GSIZE_TO_POINTER(start), GSIZE_TO_POINTER(size));
		guest_note_put_function(file->names, file_off + 1 - size, size, name);
	}
	return place;
}
