#include "host/machine/task_files.h"

#include "host/base/text.h"

static void file_destroy(void *pointer)
{
	struct task_file *file = pointer;

	g_array_unref(file->functions);
	g_clear_pointer(&file->lines, g_hash_table_unref);
	g_clear_pointer(&file->code, g_hash_table_unref);
	g_slist_free(file->dsos);
	g_free(file);
}

void task_files_init(struct task_files *files, GStringChunk *strings)
{
	*files = (struct task_files){ strings, g_hash_table_new_full(NULL, NULL, NULL, file_destroy) };
}

void task_files_deinit(struct task_files *files)
{
	g_hash_table_unref(files->by_number);
}

struct task_file *task_files_get(struct task_files *files, uint32_t number)
{
	struct task_file *file = g_hash_table_lookup(files->by_number, GUINT_TO_POINTER(number));

	if (!file) {
		file = g_new(struct task_file, 1);
		*file = (struct task_file){ number, "[unknown]",
					    .functions =
						    g_array_new(FALSE, FALSE, sizeof(struct task_function)) };
		g_hash_table_insert(files->by_number, GUINT_TO_POINTER(number), file);
	}
	return file;
}

static bool apply_file(struct task_files *files, const struct note *note)
{
	struct task_file_note noted;

	if (!task_file_note_decode(note, &noted))
		return false;
	struct task_file *file = task_files_get(files, noted.number);
	file->path = g_string_chunk_insert_const(files->strings, noted.path);
	file->build_id = noted.build_id;
	return true;
}

static bool apply_names(struct task_files *files, const struct note *note)
{
	struct task_names_note noted;

	if (!task_names_note_decode(note, &noted))
		return false;
	struct task_file *file = task_files_get(files, noted.file);
	file->has_news = true;
	file->bias = noted.bias;
	file->unresolved_reason = text_intern(files->strings, noted.unresolved_reason);
	for (struct task_function function; task_function_next(&noted.functions, &function);)
		g_array_append_val(file->functions, function);
	return !noted.functions.overrun;
}

static bool apply_entries(struct task_files *files, const struct note *note)
{
	struct cursor entries;
	struct task_file *file = task_files_get(files, task_entries_open(note, &entries));
	GHashTable **table = note->kind == NOTE_TASK_LINES ? &file->lines : &file->code;

	if (!*table)
		*table = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (struct task_entry entry; task_entry_next(&entries, &entry);)
		g_hash_table_insert(*table, GSIZE_TO_POINTER(entry.file_off),
				    g_memdup2(&entry.bytes, sizeof(entry.bytes)));
	return !entries.overrun;
}

bool task_files_apply(struct task_files *files, const struct note *note)
{
	switch (note->kind) {
	case NOTE_TASK_FILE:
		return apply_file(files, note);
	case NOTE_TASK_NAMES:
		return apply_names(files, note);
	case NOTE_TASK_LINES:
	case NOTE_TASK_CODE:
		return apply_entries(files, note);
	default:
		return true;
	}
}

void task_file_add_dso(struct task_file *file, struct dso *dso)
{
	if (dso->kind == DSO_JIT || dso->task_file)
		return;
	dso->task_file = file;
	file->dsos = g_slist_prepend(file->dsos, dso);
	file->has_news = true;
}

/* A function is stored again when a later sample lies further into it, so the longest comes last. */
static int compare_functions(const void *left, const void *right)
{
	const struct task_function *a = left, *b = right;

	if (a->file_off != b->file_off)
		return a->file_off < b->file_off ? -1 : 1;
	return (a->size > b->size) - (a->size < b->size);
}

static void store_functions(struct task_file *file, struct dso *dso)
{
	symtab_destroy(dso->stored.symbols);
	dso->stored = (struct stored_file){ symtab_create(), file->bias, file->unresolved_reason };
	g_array_sort(file->functions, compare_functions);
	const struct task_function *all = (const struct task_function *)file->functions->data;
	for (size_t i = 0; i < file->functions->len; i++) {
		if (i + 1 == file->functions->len || all[i + 1].file_off != all[i].file_off)
			symtab_append(dso->stored.symbols, all[i].file_off, all[i].file_off + all[i].size,
				      all[i].name);
	}
}

void task_files_store_names(struct task_files *files)
{
	GHashTableIter all;

	g_hash_table_iter_init(&all, files->by_number);
	for (void *pointer; g_hash_table_iter_next(&all, NULL, &pointer);) {
		struct task_file *file = pointer;
		for (GSList *item = file->dsos; item && file->has_news && file->unresolved_reason;
		     item = item->next)
			store_functions(file, item->data);
		file->has_news = false;
	}
}

static struct cursor find_entry(GHashTable *table, uint64_t file_off)
{
	const struct cursor *bytes = table ? g_hash_table_lookup(table, GSIZE_TO_POINTER(file_off)) : NULL;

	return bytes ? *bytes : cursor_make("", 0, false);
}

struct cursor task_file_lines(const struct dso *dso, uint64_t file_off)
{
	return find_entry(dso->task_file ? dso->task_file->lines : NULL, file_off);
}

struct cursor task_file_code(const struct dso *dso, uint64_t function_off)
{
	return find_entry(dso->task_file ? dso->task_file->code : NULL, function_off);
}
