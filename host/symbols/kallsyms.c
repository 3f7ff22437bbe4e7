#include "host/symbols/kallsyms.h"

#include "host/symbols/text_lines.h"

#include <string.h>

enum {
	PAGE = 4096,
	MAX_MODULES = 16384,
};

struct entry {
	uint64_t address;
	const char *name, *module; /* The module is NULL for the kernel proper. */
	bool code, data;
};

struct error *kallsyms_read_modules(int fd, struct kernel_symbols *kernel)
{
	SCOPED(text_lines_deinit) struct text_lines lines;

	TRY(text_lines_init(&lines, fd));
	while (text_lines_next(&lines)) {
		guint64 size;
		uint64_t start;
		if (lines.word_count < 6 ||
		    !g_ascii_string_to_unsigned(lines.words[1], 10, 0, UINT32_MAX, &size, NULL) ||
		    !word_parse_hex(lines.words[5], &start))
			return error_new("line %zu is not from /proc/modules (NAME SIZE USERS DEPENDENTS "
					 "STATE ADDRESS)",
					 lines.number);
		if (!start)
			return error_new(
				"its addresses are all zero: read /proc/modules as root, with the sysctl "
				"kernel.kptr_restrict at 0 or 1");
		if (kernel->modules->len == MAX_MODULES)
			return error_new("it has more than the limit of %d modules", MAX_MODULES);
		struct code_region *module = kernel_symbols_add_module(kernel, lines.words[0]);
		module->start = start;
		module->size = size;
		module->start_is_base = true;
	}
	return text_lines_check_count(&lines);
}

static bool parse_entry(const struct text_lines *lines, struct entry *ret)
{
	char *const *words = lines->words;

	*ret = (struct entry){ 0 };
	if (lines->word_count < 3 || lines->word_count > 4 || words[1][1])
		return false;
	if (lines->word_count == 4) {
		ret->module = words[3];
		if (*words[3] != '[' || !g_str_has_suffix(words[3], "]"))
			return false;
	}
	ret->name = words[2];
	ret->code = (*words[1] | 0x20) == 't' || (*words[1] | 0x20) == 'w';
	ret->data = (*words[1] | 0x20) == 'd' || (*words[1] | 0x20) == 'b' || (*words[1] | 0x20) == 'r';
	if (*ret->name == '$') /* Arm's marks for stretches of code and data. */
		ret->name = NULL;
	return word_parse_hex(words[0], &ret->address) || g_str_equal(words[0], "(null)");
}

/* The names lie in one text, so their order is the file's. */
static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

static void sort_entries(GArray *entries)
{
	const struct entry *all = (const struct entry *)entries->data;

	for (size_t i = 1; i < entries->len; i++) {
		if (all[i].address < all[i - 1].address) {
			g_array_sort(entries, compare_entries);
			return;
		}
	}
}

/* The linker's marks for the edges of sections share their address with a real function. */
static bool is_marker(const char *name)
{
	if (*name != '_')
		return false;
	return g_str_equal(name, "_text") || g_str_equal(name, "_stext") || g_str_equal(name, "_sinittext") ||
	       g_str_has_suffix(name, "_text_start") || g_str_has_suffix(name, "_text_end");
}

static bool ends_code(const char *name)
{
	return *name == '_' && (g_str_equal(name, "_etext") || g_str_equal(name, "_einittext"));
}

/* No size is known for the last of a run of symbols. Few functions reach past the page after their first. */
static uint64_t likely_end(uint64_t address)
{
	return address > UINT64_MAX - 2ULL * PAGE ? UINT64_MAX : (address + 2ULL * PAGE - 1) / PAGE * PAGE;
}

/* Each symbol reaches to the next, and the last to @end.
 * Of several at one address the last wins, as in perf. */
static struct symtab *build_table(const struct entry *entries, size_t count, uint64_t origin, uint64_t end,
				  bool of_data)
{
	struct symtab *table = symtab_create();

	for (size_t i = 0; i < count && entries[i].address < end;) {
		uint64_t address = entries[i].address;
		const char *name = NULL;
		for (; i < count && entries[i].address == address; i++) {
			if ((of_data ? entries[i].data : entries[i].code) && !ends_code(entries[i].name) &&
			    (!name || !is_marker(entries[i].name)))
				name = entries[i].name;
		}
		if (name && address >= origin)
			symtab_append(table, address - origin,
				      (i < count ? MIN(entries[i].address, end) : end) - origin, name);
	}
	return table;
}

static void find_landmarks(struct kernel_symbols *kernel, const GArray *list)
{
	for (size_t i = 0; i < list->len; i++) {
		const struct entry *entry = &g_array_index(list, struct entry, i);
		for (int mark = 0; entry->code && *entry->name == '_' && mark < LANDMARK_COUNT; mark++) {
			if (g_str_equal(entry->name, landmark_names[mark]))
				kernel->landmarks[mark] = entry->address - kernel->text.start;
		}
	}
}

static void build_text(struct kernel_symbols *kernel, const GArray *list)
{
	const struct entry *entries = (const struct entry *)list->data;
	uint64_t first = 0, last = 0, etext = 0;

	for (size_t i = 0; i < list->len; i++) {
		const char *name = entries[i].name;
		if (entries[i].code) {
			first = first ? first : entries[i].address;
			last = entries[i].address;
		}
		if (name[0] != '_' || name[1] == '_')
			continue;
		if (g_str_equal(name, "_text"))
			kernel->text_address = entries[i].address;
		else if (g_str_equal(name, "_stext"))
			kernel->stext_address = entries[i].address;
		else if (g_str_equal(name, "_etext"))
			etext = entries[i].address;
	}
	if (!first)
		return;
	struct code_region *text = &kernel->text;
	text->start = kernel->text_address    ? kernel->text_address
		      : kernel->stext_address ? kernel->stext_address
					      : first;
	uint64_t end = etext > text->start ? etext : likely_end(last);
	text->size = end - text->start;
	text->symbols = build_table(entries, list->len, text->start, MAX(end, likely_end(last)), false);
	kernel->variables = build_table(entries, list->len, text->start,
					entries[list->len - 1].address + sizeof(uint64_t), true);
	find_landmarks(kernel, list);
}

/* A run of one module's symbols. @limit is where the next run starts. */
static void add_module_run(struct kernel_symbols *kernel, const struct entry *entries, size_t count,
			   uint64_t limit)
{
	while (count && !entries->code) {
		entries++;
		count--;
	}
	if (!count || kernel->modules->len >= 2 * MAX_MODULES)
		return;
	g_autofree char *name = module_name_from(entries->module);
	struct code_region *module = kernel_symbols_find_module(kernel, name);
	uint64_t last = count - 1;
	while (!entries[last].code)
		last--;
	if (!module || module->symbols || entries->address - module->start >= module->size) {
		module = kernel_symbols_add_module(kernel, name);
		module->start = entries->address;
		module->size = MIN(likely_end(entries[last].address), limit) - module->start;
	}
	module->symbols =
		build_table(entries, count, module->start, MIN(module->start + module->size, limit), false);
}

/* Pseudo-modules such as [bpf] lie scattered between the real ones, so modules are taken a run at a time. */
static void build_modules(struct kernel_symbols *kernel, const GArray *list)
{
	const struct entry *entries = (const struct entry *)list->data;

	for (size_t first = 0, next; first < list->len; first = next) {
		for (next = first + 1;
		     next < list->len && g_str_equal(entries[next].module, entries[first].module);)
			next++;
		add_module_run(kernel, entries + first, next - first,
			       next < list->len ? entries[next].address : UINT64_MAX);
	}
}

static struct error *read_lines(struct text_lines *lines, struct kernel_symbols *kernel)
{
	g_autoptr(GArray) proper = g_array_new(FALSE, FALSE, sizeof(struct entry));
	g_autoptr(GArray) modular = g_array_new(FALSE, FALSE, sizeof(struct entry));
	bool any_code = false, any_address = false;

	while (text_lines_next(lines)) {
		struct entry entry;
		if (lines->word_count == 2 && strchr("Uwv", *lines->words[0]) && !lines->words[0][1])
			continue; /* nm's line for an undefined symbol. */
		if (!parse_entry(lines, &entry))
			return error_new("line %zu is not from /proc/kallsyms (ADDRESS TYPE NAME [MODULE])",
					 lines->number);
		any_code |= entry.code;
		any_address |= entry.code && entry.address;
		if (entry.name && entry.address)
			g_array_append_val(entry.module ? modular : proper, entry);
	}
	TRY(text_lines_check_count(lines));
	if (!any_code)
		return error_new("it lists no functions");
	if (!any_address)
		return error_new("its addresses are all zero: read /proc/kallsyms as root, with the sysctl "
				 "kernel.kptr_restrict at 0 or 1");
	sort_entries(proper);
	sort_entries(modular);
	build_text(kernel, proper);
	build_modules(kernel, modular);
	return NULL;
}

struct error *kallsyms_read(int fd, struct kernel_symbols *kernel)
{
	SCOPED(text_lines_deinit) struct text_lines lines;

	TRY(text_lines_init(&lines, fd));
	return read_lines(&lines, kernel);
}

struct error *kallsyms_parse(char *text, struct kernel_symbols *kernel)
{
	SCOPED(text_lines_deinit) struct text_lines lines = { text, text };

	return read_lines(&lines, kernel);
}
