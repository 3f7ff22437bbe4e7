#include "host/symbols/kernel/kallsyms_build.h"

#include <string.h>

enum {
	PAGE = 4096
};

static int compare_cuts(const void *left, const void *right)
{
	return (*(const uint64_t *)left > *(const uint64_t *)right) -
	       (*(const uint64_t *)left < *(const uint64_t *)right);
}

static uint64_t next_cut(const GArray *cuts, uint64_t address)
{
	size_t after = 0, count = cuts ? cuts->len : 0;

	for (size_t high = count; after < high;) {
		size_t middle = (after + high) / 2;
		if (g_array_index(cuts, uint64_t, middle) <= address)
			after = middle + 1;
		else
			high = middle;
	}
	return after < count ? g_array_index(cuts, uint64_t, after) : UINT64_MAX;
}

static int compare_entries(const void *left, const void *right)
{
	const struct kallsyms_entry *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* The sort is stable: the order of symbols at one address decides which names it. */
static void sort_entries(GArray *entries)
{
	const struct kallsyms_entry *all = (const struct kallsyms_entry *)entries->data;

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
static struct symtab *build_table(const struct kallsyms_entry *entries, size_t count, const GArray *cuts,
				  uint64_t origin, uint64_t end, bool of_data)
{
	struct symtab *table = symtab_create();

	for (size_t i = 0; i < count && entries[i].address < end;) {
		uint64_t address = entries[i].address;
		const char *name = NULL;
		for (; i < count && entries[i].address == address; i++) {
			if ((of_data ? kallsyms_entry_is_data(&entries[i])
				     : kallsyms_entry_is_code(&entries[i])) &&
			    !ends_code(entries[i].name) && (!name || !is_marker(entries[i].name)))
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
		const struct kallsyms_entry *entry = &g_array_index(list, struct kallsyms_entry, i);
		if (*entry->name != '_' || !kallsyms_entry_is_code(entry))
			continue;
		for (int mark = 0; mark < WELL_KNOWN_SYMBOLS; mark++) {
			if (g_str_equal(entry->name, well_known_names[mark]))
				kernel->well_known[mark] = entry->address - kernel->text.start;
		}
	}
}

static void build_text(struct kernel_symbols *kernel, const GArray *list, const GArray *cuts)
{
	const struct kallsyms_entry *entries = (const struct kallsyms_entry *)list->data;
	uint64_t first = 0, last = 0;

	for (size_t i = 0; i < list->len; i++) {
		const char *name = entries[i].name;
		if (kallsyms_entry_is_code(&entries[i])) {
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
static uint64_t end_of_code(const struct kallsyms_entry *entries, size_t count, bool is_generated,
			    uint64_t limit)
{
	size_t last = 0;

	for (size_t i = 0; i < count && entries[i].address < limit; i++)
		last = kallsyms_entry_is_code(&entries[i]) ? i : last;
	uint64_t address = entries[last].address, far = likely_end(address);
	while (last < count && entries[last].address == address)
		last++;
	bool is_followed = last < count && entries[last].address <= far;
	return MIN(is_generated || is_followed ? far : MIN(address | (PAGE - 1), far - 1) + 1, limit);
}

/* A run of one module's symbols. @limit is where the next run starts. */
static void add_module_run(struct kernel_symbols *kernel, const struct kallsyms_entry *entries, size_t count,
			   const GArray *cuts, uint64_t limit)
{
	while (count && !kallsyms_entry_is_code(entries)) {
		entries++;
		count--;
	}
	if (!count || kernel->modules->len >= 2 * MAX_LISTED_MODULES)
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
	const struct kallsyms_entry *entries = (const struct kallsyms_entry *)list->data;

	for (size_t first = 0, next; first < list->len; first = next) {
		for (next = first + 1;
		     next < list->len && g_str_equal(entries[next].module, entries[first].module);)
			next++;
		add_module_run(kernel, entries + first, next - first, cuts,
			       next < list->len ? entries[next].address : UINT64_MAX);
	}
}

void kallsyms_add_module(struct kernel_symbols *kernel, const char *name, uint64_t base, uint64_t size)
{
	struct code_region *module = kernel_symbols_add_module(kernel, name);

	module->start = base;
	module->size = size;
	module->start_is_base = true;
}

struct error *kallsyms_build(const GArray *entries, GArray *cuts, struct kernel_symbols *kernel)
{
	g_autoptr(GArray) proper =
		g_array_sized_new(FALSE, FALSE, sizeof(struct kallsyms_entry), entries->len);
	g_autoptr(GArray) modular = g_array_new(FALSE, FALSE, sizeof(struct kallsyms_entry));
	bool any_code = false, any_address = false;

	for (size_t i = 0; i < entries->len; i++) {
		const struct kallsyms_entry *entry = &g_array_index(entries, struct kallsyms_entry, i);
		any_code |= kallsyms_entry_is_code(entry);
		any_address |= kallsyms_entry_is_code(entry) && entry->address;
		if (entry->address && !kallsyms_entry_is_label(entry))
			g_array_append_vals(entry->module ? modular : proper, entry, 1);
	}
	if (!any_code)
		return error_new("it lists no functions");
	if (!any_address)
		return error_new("its addresses are all zero: read /proc/kallsyms as root, with the sysctl "
				 "kernel.kptr_restrict at 0 or 1");
	sort_entries(proper);
	sort_entries(modular);
	if (cuts)
		g_array_sort(cuts, compare_cuts);
	build_text(kernel, proper, cuts);
	build_modules(kernel, modular, cuts);
	return NULL;
}
