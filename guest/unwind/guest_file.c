#include "guest/unwind/guest_file.h"

#include "guest/worker/guest.h"
#include "host/perfdata/notes/task_notes.h"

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

struct code_place guest_file_visit(struct guest_file *file, uint64_t file_off)
{
	struct code_place place = guest_file_place(file, file_off);
	uint64_t start = 0;
	const char *name = place.binary ? symtab_find(place.binary->symbols, place.address, &start) : NULL;
	const struct frame_function *unnamed =
		place.binary && !name ? binary_function_at(file->binary, place.address) : NULL;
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
