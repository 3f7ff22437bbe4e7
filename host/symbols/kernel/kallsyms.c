#include "host/symbols/kernel/kallsyms.h"

#include "host/symbols/kernel/kallsyms_build.h"
#include "host/symbols/text_lines.h"

#include <string.h>

enum {
	FEWEST_DIGITS = 8, /* Of an address. */
	MOST_DIGITS = 16,
};

static void skip_line(const struct text_lines *lines, struct stray_lines *strays)
{
	if (!strays->count++)
		strays->first = lines->number;
}

static struct error *read_module_lines(struct text_lines *lines, struct kernel_symbols *kernel)
{
	kernel->strays = (struct stray_lines){ 0 };
	while (text_lines_next(lines)) {
		guint64 size;
		uint64_t start;
		if (lines->word_count < 6 ||
		    !g_ascii_string_to_unsigned(lines->words[1], 10, 0, UINT32_MAX, &size, NULL) ||
		    !word_parse_hex(lines->words[5], &start)) {
			skip_line(lines, &kernel->strays);
			continue;
		}
		if (!start)
			return error_new(
				"its addresses are all zero: read /proc/modules as root, with the sysctl "
				"kernel.kptr_restrict at 0 or 1");
		if (kernel->modules->len == MAX_LISTED_MODULES)
			return error_new("it has more than the limit of %d modules", MAX_LISTED_MODULES);
		kallsyms_add_module(kernel, lines->words[0], start, size);
	}
	if (kernel->strays.count && !kernel->modules->len)
		return error_new("line %zu is not from /proc/modules (NAME SIZE USERS DEPENDENTS STATE "
				 "ADDRESS), nor is any other",
				 kernel->strays.first);
	return text_lines_check_count(lines);
}

struct error *kallsyms_read_modules(int fd, struct kernel_symbols *kernel)
{
	SCOPED(text_lines_deinit) struct text_lines lines;

	TRY(text_lines_init(&lines, fd));
	return read_module_lines(&lines, kernel);
}

struct error *kallsyms_read_modules_bytes(GBytes *text, struct kernel_symbols *kernel)
{
	SCOPED(text_lines_deinit) struct text_lines lines;

	TRY(text_lines_init_bytes(&lines, text));
	return read_module_lines(&lines, kernel);
}

/* Cuts "[module]" off the end of @name, which may have blanks of its own. Returns it, or NULL. */
static const char *cut_module(char *name)
{
	size_t end = strlen(g_strchomp(name)), start = end;

	if (!end || name[end - 1] != ']')
		return NULL;
	while (start && !g_ascii_isspace(name[start - 1]))
		start--;
	if (name[start] != '[')
		return NULL;
	name[start] = name[end - 1] = '\0';
	g_strchomp(name);
	return name + start + 1;
}

static bool parse_entry(const struct text_lines *lines, struct kallsyms_entry *ret)
{
	char *const *words = lines->words;

	*ret = (struct kallsyms_entry){ 0 };
	if (lines->word_count < 3 || words[1][1] ||
	    !(word_parse_hex(words[0], &ret->address) || g_str_equal(words[0], "(null)")))
		return false;
	ret->module = cut_module(words[2]);
	ret->name = words[2];
	ret->type = *words[1];
	return true;
}

/* A stray line may be a function's damaged line. Its address then still ends the function before it. */
static void collect_cuts(const struct text_lines *lines, GArray *cuts)
{
	for (size_t i = 0; i < lines->word_count; i++) {
		for (const char *at = lines->words[i]; *at;) {
			size_t digits = strspn(at, "0123456789abcdefABCDEF");
			uint64_t address = 0;
			if (digits >= FEWEST_DIGITS)
				address = g_ascii_strtoull(at + digits - MIN(digits, MOST_DIGITS), NULL, 16);
			if (address)
				g_array_append_val(cuts, address);
			at += MAX(digits, 1);
		}
	}
}

static struct error *read_lines(struct text_lines *lines, struct kernel_symbols *kernel)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct kallsyms_entry));
	g_autoptr(GArray) cuts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	bool any_code = false;

	kernel->strays = (struct stray_lines){ 0 };
	for (lines->last_word = 3; text_lines_next(lines);) {
		struct kallsyms_entry entry;
		if (lines->word_count >= 2 && strchr("Uwv", *lines->words[0]) && !lines->words[0][1])
			continue; /* nm's line for an undefined symbol. */
		if (!parse_entry(lines, &entry)) {
			skip_line(lines, &kernel->strays);
			collect_cuts(lines, cuts);
			continue;
		}
		any_code |= kallsyms_entry_is_code(&entry);
		g_array_append_val(entries, entry);
	}
	TRY(text_lines_check_count(lines));
	if (!any_code && kernel->strays.count)
		return error_new("line %zu is not from /proc/kallsyms (ADDRESS TYPE NAME [MODULE]), and no "
				 "other lists a function",
				 kernel->strays.first);
	return kallsyms_build(entries, cuts, kernel);
}

struct error *kallsyms_read(int fd, struct kernel_symbols *kernel)
{
	SCOPED(text_lines_deinit) struct text_lines lines;

	TRY(text_lines_init(&lines, fd));
	return read_lines(&lines, kernel);
}

struct error *kallsyms_read_bytes(GBytes *text, struct kernel_symbols *kernel)
{
	SCOPED(text_lines_deinit) struct text_lines lines;

	TRY(text_lines_init_bytes(&lines, text));
	return read_lines(&lines, kernel);
}

struct error *kallsyms_parse(char *text, struct kernel_symbols *kernel)
{
	SCOPED(text_lines_deinit) struct text_lines lines = { text, text };

	return read_lines(&lines, kernel);
}
