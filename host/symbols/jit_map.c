#include "host/symbols/jit_map.h"

#include "host/symbols/text_lines.h"

/* The names lie in one text, so their order is the file's. */
struct entry {
	uint64_t start, end;
	const char *name;
};

static int compare_starts(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	return (a->start > b->start) - (a->start < b->start);
}

static int compare_latest_first(const void *left, const void *right, void *context)
{
	const struct entry *a = left, *b = right;
	return (a->name < b->name) - (a->name > b->name);
}

/* The latest of the entries that have begun and reach beyond @address, or NULL. */
static const struct entry *latest_at(GSequence *begun, uint64_t address)
{
	for (; !g_sequence_is_empty(begun); g_sequence_remove(g_sequence_get_begin_iter(begun))) {
		const struct entry *latest = g_sequence_get(g_sequence_get_begin_iter(begun));
		if (latest->end > address)
			return latest;
	}
	return NULL;
}

/* Steps from each address at which the latest entry may change to the next. */
static struct symtab *overlay(struct entry *entries, size_t count)
{
	g_autoptr(GSequence) begun = g_sequence_new(NULL);
	struct symtab *table = symtab_create();
	const struct entry *shown = NULL;
	uint64_t since = 0;

	for (size_t next = 0; next < count || shown;) {
		uint64_t address =
			MIN(next < count ? entries[next].start : UINT64_MAX, shown ? shown->end : UINT64_MAX);
		while (next < count && entries[next].start == address)
			g_sequence_insert_sorted(begun, &entries[next++], compare_latest_first, NULL);
		const struct entry *latest = latest_at(begun, address);
		if (latest == shown)
			continue;
		if (shown)
			symtab_append(table, since, address, shown->name);
		shown = latest;
		since = address;
	}
	return table;
}

struct error *jit_map_read(int fd, struct jit_map *ret)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	SCOPED(text_lines_deinit) struct text_lines lines;

	*ret = (struct jit_map){ 0 };
	TRY(text_lines_init(&lines, fd));
	for (lines.last_word = 3; text_lines_next(&lines);) {
		struct entry entry;
		uint64_t size;
		if (lines.word_count == 3 && word_parse_hex(lines.words[0], &entry.start) &&
		    word_parse_hex(lines.words[1], &size) &&
		    !__builtin_add_overflow(entry.start, size, &entry.end)) {
			entry.name = g_strchomp(lines.words[2]);
			g_array_append_val(entries, entry);
		} else if (!ret->first_bad_line) {
			ret->first_bad_line = lines.number;
		}
	}
	TRY(text_lines_check_count(&lines));
	g_array_sort(entries, compare_starts);
	ret->symbols = overlay((struct entry *)entries->data, entries->len);
	return NULL;
}
