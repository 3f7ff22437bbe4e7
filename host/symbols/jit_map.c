#include "host/symbols/jit_map.h"

#include "host/symbols/text_lines.h"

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

static void name_unshared_code(const char *text, const struct edge *edges, size_t count, struct jit_map *map)
{
	g_autoptr(GHashTable) open = g_hash_table_new(g_str_hash, g_str_equal);
	const char *shown = NULL;
	uint64_t since = 0;

	map->symbols = symtab_create();
	for (size_t i = 0; i < count; i++) {
		pass_edge(open, text + edges[i].name, edges[i].is_start);
		const char *name = only_name(open);
		map->reuses_addresses |= g_hash_table_size(open) > 1;
		if (!g_strcmp0(name, shown))
			continue;
		if (shown)
			symtab_append(map->symbols, since, edges[i].address, shown);
		shown = name;
		since = edges[i].address;
	}
}

struct error *jit_map_read(int fd, struct jit_map *ret)
{
	g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(struct edge));
	SCOPED(text_lines_deinit) struct text_lines lines;

	*ret = (struct jit_map){ 0 };
	TRY(text_lines_init(&lines, fd));
	for (lines.last_word = 3; text_lines_next(&lines);) {
		uint64_t start, size, end;
		if (lines.word_count == 3 && word_parse_hex(lines.words[0], &start) &&
		    word_parse_hex(lines.words[1], &size) && !__builtin_add_overflow(start, size, &end)) {
			uint32_t name = (uint32_t)(g_strchomp(lines.words[2]) - lines.text);
			struct edge both[] = { { start, name, true }, { end, name, false } };
			g_array_append_vals(edges, both, size ? 2 : 0);
		} else if (!ret->first_bad_line) {
			ret->first_bad_line = lines.number;
		}
	}
	TRY(text_lines_check_count(&lines));
	g_array_sort(edges, compare_edges);
	name_unshared_code(lines.text, (struct edge *)edges->data, edges->len, ret);
	return NULL;
}
