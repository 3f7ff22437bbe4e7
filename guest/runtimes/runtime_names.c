#include "guest/runtimes/runtime_names.h"

#include "guest/unwind/user_stacks.h"
#include "host/perfdata/notes/task_notes.h"

/* An address holds a file's index, a function's index in that, and a line. */
enum {
	FILE_SHIFT = 40,
	MOST_FILES = 1 << 16,
	MOST_FUNCTIONS = 1 << (FILE_SHIFT - RUNTIME_LINE_BITS),
	MOST_TEXT_BYTES = 64 << 20,
};

struct runtime_file {
	uint64_t start;
	uint32_t number;
	GHashTable *functions; /* Their addresses, by name. */
};

struct runtime_names {
	struct guest *guest;
	GPtrArray *files;
	GHashTable *by_path;
	size_t text_bytes;
};

static void file_destroy(void *file)
{
	g_hash_table_unref(((struct runtime_file *)file)->functions);
	g_free(file);
}

struct runtime_names *runtime_names_create(struct guest *guest)
{
	struct runtime_names names = { guest, g_ptr_array_new_with_free_func(file_destroy),
				       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };

	return g_memdup2(&names, sizeof(names));
}

void runtime_names_destroy(struct runtime_names *names)
{
	g_hash_table_unref(names->by_path);
	g_ptr_array_unref(names->files);
	g_free(names);
}

static struct runtime_file *find_file(struct runtime_names *names, const char *path)
{
	struct runtime_file *file = g_hash_table_lookup(names->by_path, path);

	if (file || names->files->len == MOST_FILES || names->text_bytes > MOST_TEXT_BYTES)
		return file;
	file = g_new(struct runtime_file, 1);
	*file = (struct runtime_file){ RUNTIME_ADDRESSES + ((uint64_t)names->files->len << FILE_SHIFT),
				       user_stacks_add_file(names->guest->user_stacks, path)->number,
				       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
	names->text_bytes += strlen(path);
	g_ptr_array_add(names->files, file);
	g_hash_table_insert(names->by_path, g_strdup(path), file);
	guest_put_note(names->guest, guest_note_file(OWN_VM, file->number, path, &(struct build_id){ 0 }));
	return file;
}

uint64_t runtime_names_add(struct runtime_names *names, const char *path, const char *function)
{
	struct runtime_file *file = *function ? find_file(names, path) : NULL;

	if (!file)
		return 0;
	uint64_t address = GPOINTER_TO_SIZE(g_hash_table_lookup(file->functions, function));
	uint64_t index = g_hash_table_size(file->functions);
	if (address || index == MOST_FUNCTIONS || names->text_bytes > MOST_TEXT_BYTES)
		return address;
	struct note *note = guest_note_names(OWN_VM, file->number, 0, "");
	guest_note_put_function(note, index << RUNTIME_LINE_BITS, 1 << RUNTIME_LINE_BITS, function);
	guest_put_note(names->guest, note);
	address = file->start + (index << RUNTIME_LINE_BITS);
	names->text_bytes += strlen(function) + 4 * sizeof(address);
	g_hash_table_insert(file->functions, g_strdup(function), GSIZE_TO_POINTER(address));
	return address;
}

void runtime_names_use(struct runtime_names *names, struct address_space *space, uint64_t address)
{
	struct runtime_file *file = names->files->pdata[(address - RUNTIME_ADDRESSES) >> FILE_SHIFT];
	struct task_map_note map = { space->number, file->number, file->start,
				     file->start + (UINT64_C(1) << FILE_SHIFT) };

	if (!space->runtime_files)
		space->runtime_files = g_hash_table_new(NULL, NULL);
	if (g_hash_table_add(space->runtime_files, file))
		guest_put_note(names->guest, task_map_note_encode(OWN_VM, &map));
}
