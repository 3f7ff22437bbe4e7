#include "host/symbols/jit_map.h"

#include "host/base/io.h"
#include "host/symbols/jit_formats.h"

enum {
	MAX_DUMP_SIZE = 1 << 30
};

/* The start or the end of one line's code. */
struct edge {
	uint64_t address;
	uint32_t name; /* Its offset in the text. */
	bool is_start;
};

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return a->is_start - b->is_start;
}

/* @open counts the lines that cover an address, by name. */
static void pass_edge(GHashTable *open, const char *name, bool is_start)
{
	int count = GPOINTER_TO_INT(g_hash_table_lookup(open, name)) + (is_start ? 1 : -1);

	if (count)
		g_hash_table_insert(open, (void *)name, GINT_TO_POINTER(count));
	else
		g_hash_table_remove(open, name);
}

static const char *only_name(GHashTable *open)
{
	GHashTableIter names;
	void *name = NULL;

	g_hash_table_iter_init(&names, open);
	if (g_hash_table_size(open) == 1)
		g_hash_table_iter_next(&names, &name, NULL);
	return name;
}

static void name_unshared_code(const char *text, GArray *list, struct jit_map *map)
{
	g_autoptr(GHashTable) open = g_hash_table_new(g_str_hash, g_str_equal);
	const char *shown = NULL;
	uint64_t since = 0;

	g_array_sort(list, compare_edges);
	const struct edge *edges = (const struct edge *)list->data;
	map->symbols = symtab_create();
	for (size_t i = 0; i < list->len; i++) {
		pass_edge(open, text + edges[i].name, edges[i].is_start);
		const char *name = only_name(open);
		map->reuses_addresses |= g_hash_table_size(open) > 1;
		if (!g_strcmp0(name, shown))
			continue;
		if (shown && *shown)
			symtab_append(map->symbols, since, edges[i].address, shown);
		shown = name;
		since = edges[i].address;
	}
}

static void add_edges(GArray *edges, const char *text, const struct jit_function *function)
{
	uint32_t name = (uint32_t)(function->name - text);
	struct edge both[] = { { function->start, name, true }, { function->end, name, false } };

	g_array_append_vals(edges, both, function->end > function->start ? 2 : 0);
}

struct error *jit_map_read(int fd, struct jit_map *ret)
{
	g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(struct edge));
	SCOPED(text_lines_deinit) struct text_lines lines;

	*ret = (struct jit_map){ 0 };
	TRY(text_lines_init(&lines, fd));
	for (struct jit_function function; jit_map_next(&lines, &function, &ret->first_bad_line);)
		add_edges(edges, lines.text, &function);
	TRY(text_lines_check_count(&lines));
	name_unshared_code(lines.text, edges, ret);
	return NULL;
}

struct error *jit_map_read_dump(int fd, struct jit_map *ret)
{
	g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(struct edge));
	g_autoptr(GString) names = g_string_new(NULL);
	g_autoptr(GBytes) bytes = NULL;

	*ret = (struct jit_map){ 0 };
	TRY(io_read_all(fd, MAX_DUMP_SIZE, &bytes));
	struct cursor dump = cursor_make(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), false);
	if (!jit_dump_skip_header(&dump))
		return error_new(
			"it has no header of a jitdump file, as when its runtime has not written it out yet");
	for (struct jit_function function; jit_dump_next(&dump, &function);) {
		size_t offset = names->len;
		g_string_append_len(names, function.name, (gssize)strlen(function.name) + 1);
		function.name = names->str + offset;
		add_edges(edges, names->str, &function);
	}
	name_unshared_code(names->str, edges, ret);
	return NULL;
}
