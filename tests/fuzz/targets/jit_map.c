/* Input: a JIT compiler's map. Each lookup is checked against a linear search of its lines. */
#include "host/symbols/jit_map.h"
#include "host/symbols/text_lines.h"
#include "tests/fuzz/fuzz.h"

enum {
	MOST_LINES_CHECKED = 32
};

struct line {
	uint64_t start, size;
	const char *name;
};

static void check_name(const struct symtab *table, const GArray *lines, uint64_t address)
{
	const char *expected = NULL;
	bool is_reused = false;

	for (size_t i = 0; i < lines->len; i++) {
		const struct line *line = &g_array_index(lines, struct line, i);
		if (address < line->start || address - line->start >= line->size)
			continue;
		is_reused |= expected && !g_str_equal(expected, line->name);
		expected = line->name;
	}
	g_assert_cmpstr(symtab_find(table, address, &(uint64_t){ 0 }), ==, is_reused ? NULL : expected);
}

static void check_names(const struct symtab *table, int fd)
{
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct line));
	SCOPED(text_lines_deinit) struct text_lines text;

	g_assert_null(text_lines_init(&text, fd));
	for (text.last_word = 3; text_lines_next(&text);) {
		struct line line;
		if (text.word_count < 3 || !word_parse_hex(text.words[0], &line.start) ||
		    !word_parse_hex(text.words[1], &line.size) || line.size > UINT64_MAX - line.start)
			continue;
		if (line.size > UINT32_MAX) /* A symtab truncates such sizes. */
			return;
		line.name = g_strchomp(text.words[2]);
		g_array_append_val(lines, line);
	}
	for (size_t i = 0; i < MIN(lines->len, MOST_LINES_CHECKED); i++) {
		const struct line *line = &g_array_index(lines, struct line, i);
		check_name(table, lines, line->start);
		check_name(table, lines, line->start + line->size);
	}
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	SCOPED(fd_release) int fd = fuzz_file(data, size);
	struct jit_map map;

	if (error_discard(jit_map_read(fd, &map)))
		return false;
	lseek(fd, 0, SEEK_SET);
	check_names(map.symbols, fd);
	symtab_destroy(map.symbols);
	return !map.first_bad_line;
}
