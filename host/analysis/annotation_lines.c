#include "host/analysis/annotation_lines.h"

struct line_finder {
	struct annotation *annotation;
	struct source_files *sources;
	struct lines *dwarf;
	GHashTable *known; /* By "path:number", in the pool. */
	/* The first source file that is missing, and the first that is too new. */
	const char *missing, *newer;
};

static void read_text(struct line_finder *finder, const char *path, struct annotated_line *line)
{
	const struct function_code *code = &finder->annotation->code;
	const struct source_file *file = source_files_open(finder->sources, code->root, path);
	g_autofree char *text = file ? source_file_line(file, line->number) : NULL;
	time_t built = code->binary->file->modified;

	line->text = text ? names_format(code->names, "%s", text) : NULL;
	if (!file && !finder->missing)
		finder->missing = line->path;
	if (file && built && file->modified > built && !finder->newer)
		finder->newer = line->path;
}

static struct annotated_line *line_at(struct line_finder *finder, uint64_t address)
{
	struct names *names = finder->annotation->code.names;
	struct source_line found = lines_find(finder->dwarf, address);

	if (!found.path || found.number <= 0)
		return NULL;
	g_autofree char *path = lines_full_path(finder->dwarf, address, found.path);
	const char *key = names_format(names, "%s:%d", path, found.number);
	struct annotated_line *line = g_hash_table_lookup(finder->known, key);
	if (line)
		return line;
	line = g_new0(struct annotated_line, 1);
	line->path = names_format(names, "%s", path);
	line->name = strrchr(line->path, '/') ? strrchr(line->path, '/') + 1 : line->path;
	line->number = found.number;
	read_text(finder, path, line);
	g_hash_table_insert(finder->known, (void *)key, line);
	g_ptr_array_add(finder->annotation->lines, line);
	return line;
}

static int compare_weightiest_first(const void *left, const void *right, void *whole)
{
	double a = tally_weight((*(struct annotated_line *const *)left)->tally, *(struct code_tally *)whole),
	       b = tally_weight((*(struct annotated_line *const *)right)->tally, *(struct code_tally *)whole);
	return (a < b) - (a > b);
}

void annotation_add_lines(struct annotation *annotation, struct source_files *sources)
{
	const struct function_code *code = &annotation->code;
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(struct inlined_call));
	struct line_finder finder = { annotation, sources, code->binary ? binary_lines(code->binary) : NULL,
				      known };

	for (size_t i = 0; finder.dwarf && i < annotation->rows->len; i++) {
		struct annotated_row *row = annotation_row(annotation, i);
		struct annotated_line *line = line_at(&finder, code->binary_address + row->offset);
		if (!line)
			continue;
		row->line = line;
		tally_add(&line->tally, row->tally);
		lines_find_inlined(finder.dwarf, code->binary_address + row->offset,
				   g_array_set_size(calls, 0));
		if (calls->len)
			row->inlined = names_demangle(code->names,
						      g_array_index(calls, struct inlined_call, 0).function);
	}
	g_ptr_array_sort_with_data(annotation->lines, compare_weightiest_first,
				   (void *)&annotation->function->tally);
	if (finder.missing)
		g_ptr_array_add(
			annotation->notes,
			(void *)names_format(code->names,
					     "The source %s was not found. Give its tree as --source-dir",
					     finder.missing));
	if (finder.newer)
		g_ptr_array_add(annotation->notes,
				(void *)names_format(code->names,
						     "The source %s is newer than the code, so its text may "
						     "not be what was compiled",
						     finder.newer));
}
