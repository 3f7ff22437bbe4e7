#include "host/symbols/kernel/kallsyms.h"

#include "host/symbols/text_lines.h"

#include <string.h>

enum {
	PAGE = 4096,
	MAX_MODULES = 16384,
	FEWEST_DIGITS = 8, /* Of an address. */
	MOST_DIGITS = 16,
};

struct entry {
	uint64_t address;
	const char *name, *module; /* The module is NULL for the kernel proper. */
	bool code, data;
};

static void skip_line(const struct text_lines *lines, struct stray_lines *strays)
{
	if (!strays->count++)
		strays->first = lines->number;
}

struct error *kallsyms_read_modules(int fd, struct kernel_symbols *kernel)
{
	SCOPED(text_lines_deinit) struct text_lines lines;

	TRY(text_lines_init(&lines, fd));
	kernel->strays = (struct stray_lines){ 0 };
	while (text_lines_next(&lines)) {
		guint64 size;
		uint64_t start;
		if (lines.word_count < 6 ||
		    !g_ascii_string_to_unsigned(lines.words[1], 10, 0, UINT32_MAX, &size, NULL) ||
		    !word_parse_hex(lines.words[5], &start)) {
			skip_line(&lines, &kernel->strays);
			continue;
		}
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
	if (kernel->strays.count && !kernel->modules->len)
		return error_new("line %zu is not from /proc/modules (NAME SIZE USERS DEPENDENTS STATE "
				 "ADDRESS), nor is any other",
				 kernel->strays.first);
	return text_lines_check_count(&lines);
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
	name[start] = '\0';
	g_strchomp(name);
	return name + start + 1;
}

/* Arm's marks for stretches of code and data, and an assembler's local labels, lie inside functions. */
static bool is_label(const char *name)
{
	return !*name || *name == '$' || (name[0] == '.' && name[1] == 'L') ||
	       (name[0] == 'L' && name[1] == '0' && g_ascii_iscntrl(name[2]) && name[2]);
}

static bool parse_entry(const struct text_lines *lines, struct entry *ret)
{
	char *const *words = lines->words;

	*ret = (struct entry){ 0 };
	if (lines->word_count < 3 || words[1][1] ||
	    !(word_parse_hex(words[0], &ret->address) || g_str_equal(words[0], "(null)")))
		return false;
	ret->module = cut_module(words[2]);
	ret->name = is_label(words[2]) ? NULL : words[2];
	ret->code = (*words[1] | 0x20) == 't' || (*words[1] | 0x20) == 'w';
	ret->data = (*words[1] | 0x20) == 'd' || (*words[1] | 0x20) == 'b' || (*words[1] | 0x20) == 'r';
	return true;
}

/* A stray line may be what is left of a function's, whose code the function before it must not take. */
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

static int compare_cuts(const void *left, const void *right)
{
	return (*(const uint64_t *)left > *(const uint64_t *)right) -
	       (*(const uint64_t *)left < *(const uint64_t *)right);
}

static uint64_t next_cut(const GArray *cuts, uint64_t address)
{
	size_t after = 0;

	for (size_t high = cuts->len; after < high;) {
		size_t middle = (after + high) / 2;
		if (g_array_index(cuts, uint64_t, middle) <= address)
			after = middle + 1;
		else
			high = middle;
	}
	return after < cuts->len ? g_array_index(cuts, uint64_t, after) : UINT64_MAX;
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

/* Each symbol reaches to the next or to a cut, and the last to @end.
 * Of several at one address the last wins, as in perf. */
static struct symtab *build_table(const struct entry *entries, size_t count, const GArray *cuts,
				  uint64_t origin, uint64_t end, bool of_data)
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
		uint64_t limit = MIN(next_cut(cuts, address), end);
		if (name && address >= origin)
			symtab_append(table, address - origin,
				      (i < count ? MIN(entries[i].address, limit) : limit) - origin, name);
	}
	return table;
}

static void find_well_known(struct kernel_symbols *kernel, const GArray *list)
{
	for (size_t i = 0; i < list->len; i++) {
		const struct entry *entry = &g_array_index(list, struct entry, i);
		for (int mark = 0; entry->code && *entry->name == '_' && mark < WELL_KNOWN_SYMBOLS; mark++) {
			if (g_str_equal(entry->name, well_known_names[mark]))
				kernel->well_known[mark] = entry->address - kernel->text.start;
		}
	}
}

static void build_text(struct kernel_symbols *kernel, const GArray *list, const GArray *cuts)
{
	const struct entry *entries = (const struct entry *)list->data;
	uint64_t first = 0, last = 0;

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
			kernel->etext_address = entries[i].address;
		else if (g_str_equal(name, "_edata"))
			kernel->edata_address = entries[i].address;
	}
	if (!first)
		return;
	struct code_region *text = &kernel->text;
	text->start = kernel->text_address    ? kernel->text_address
		      : kernel->stext_address ? kernel->stext_address
					      : first;
	uint64_t end = kernel->etext_address > text->start ? kernel->etext_address : likely_end(last);
	text->size = end - text->start;
	text->symbols = build_table(entries, list->len, cuts, text->start, MAX(end, likely_end(last)), false);
	kernel->variables = build_table(entries, list->len, cuts, text->start,
					entries[list->len - 1].address + sizeof(uint64_t), true);
	find_well_known(kernel, list);
}

/*
 * Where the last function of a run ends, below @limit. Since Linux 6.4 a module's size counts data that is
 * kept elsewhere, and the next page may be another module's, unless a symbol of this one follows closely.
 */
static uint64_t end_of_code(const struct entry *entries, size_t count, bool is_generated, uint64_t limit)
{
	size_t last = 0;

	for (size_t i = 0; i < count && entries[i].address < limit; i++)
		last = entries[i].code ? i : last;
	uint64_t address = entries[last].address, far = likely_end(address);
	while (last < count && entries[last].address == address)
		last++;
	bool is_followed = last < count && entries[last].address <= far;
	return MIN(is_generated || is_followed ? far : MIN(address | (PAGE - 1), far - 1) + 1, limit);
}

/* A run of one module's symbols. @limit is where the next run starts. */
static void add_module_run(struct kernel_symbols *kernel, const struct entry *entries, size_t count,
			   const GArray *cuts, uint64_t limit)
{
	while (count && !entries->code) {
		entries++;
		count--;
	}
	if (!count || kernel->modules->len >= 2 * MAX_MODULES)
		return;
	g_autofree char *name = module_name_from(entries->module);
	struct code_region *module = kernel_symbols_find_module(kernel, name);
	bool is_listed = module && !module->symbols && entries->address - module->start < module->size;
	uint64_t end = end_of_code(entries, count, module_is_generated(name),
				   is_listed ? MIN(module->start + module->size, limit) : limit);
	if (!is_listed) {
		module = kernel_symbols_add_module(kernel, name);
		module->start = entries->address;
		module->size = end - module->start;
	}
	module->symbols = build_table(entries, count, cuts, module->start, end, false);
}

/* Pseudo-modules such as [bpf] lie scattered between the real ones, so modules are taken a run at a time. */
static void build_modules(struct kernel_symbols *kernel, const GArray *list, const GArray *cuts)
{
	const struct entry *entries = (const struct entry *)list->data;

	for (size_t first = 0, next; first < list->len; first = next) {
		for (next = first + 1;
		     next < list->len && g_str_equal(entries[next].module, entries[first].module);)
			next++;
		add_module_run(kernel, entries + first, next - first, cuts,
			       next < list->len ? entries[next].address : UINT64_MAX);
	}
}

static struct error *read_lines(struct text_lines *lines, struct kernel_symbols *kernel)
{
	g_autoptr(GArray) proper = g_array_new(FALSE, FALSE, sizeof(struct entry));
	g_autoptr(GArray) modular = g_array_new(FALSE, FALSE, sizeof(struct entry));
	g_autoptr(GArray) cuts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	bool any_code = false, any_address = false;

	kernel->strays = (struct stray_lines){ 0 };
	for (lines->last_word = 3; text_lines_next(lines);) {
		struct entry entry;
		if (lines->word_count >= 2 && strchr("Uwv", *lines->words[0]) && !lines->words[0][1])
			continue; /* nm's line for an undefined symbol. */
		if (!parse_entry(lines, &entry)) {
			skip_line(lines, &kernel->strays);
			collect_cuts(lines, cuts);
			continue;
		}
		any_code |= entry.code;
		any_address |= entry.code && entry.address;
		if (entry.name && entry.address)
			g_array_append_val(entry.module ? modular : proper, entry);
	}
	TRY(text_lines_check_count(lines));
	if (!any_code && kernel->strays.count)
		return error_new("line %zu is not from /proc/kallsyms (ADDRESS TYPE NAME [MODULE]), and no "
				 "other lists a function",
				 kernel->strays.first);
	if (!any_code)
		return error_new("it lists no functions");
	if (!any_address)
		return error_new("its addresses are all zero: read /proc/kallsyms as root, with the sysctl "
				 "kernel.kptr_restrict at 0 or 1");
	sort_entries(proper);
	sort_entries(modular);
	g_array_sort(cuts, compare_cuts);
	build_text(kernel, proper, cuts);
	build_modules(kernel, modular, cuts);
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
