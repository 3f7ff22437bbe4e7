#include "guest/linux/text_symbols.h"

#include "host/symbols/kernel/kallsyms_build.h"
#include "host/symbols/kernel/kernel_files.h"

#define KIND "text"

struct text_places {
	uint64_t start, size, text_address, stext_address, etext_address, edata_address;
	uint64_t well_known[WELL_KNOWN_SYMBOLS];
};

static void put_table(struct findings *findings, const char *subject, struct symtab *table)
{
	g_autoptr(GBytes) frame = symtab_count(table) ? symtab_encode(table, 0) : g_bytes_new(NULL, 0);

	findings_put(findings, KIND, subject, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame));
	if (symtab_count(table))
		symtab_set_frame(table, frame);
}

static struct symtab *table_from(struct cursor bytes)
{
	struct symtab *table = bytes.size ? symtab_create() : NULL;
	g_autoptr(GBytes) frame = g_bytes_new(bytes.data, bytes.size);

	if (table)
		symtab_set_frame(table, frame);
	return table;
}

static struct error *build(struct linux_image *image, bool wants_variables, struct kernel_symbols *kernel)
{
	TRY(kallsyms_build(linux_image_kallsyms(image)->entries, NULL, kernel));
	struct text_places places = { kernel->text.start,    kernel->text.size,	    kernel->text_address,
				      kernel->stext_address, kernel->etext_address, kernel->edata_address };

	memcpy(places.well_known, kernel->well_known, sizeof(places.well_known));
	findings_put(image->findings, KIND, "places", &places, sizeof(places));
	put_table(image->findings, "functions", kernel->text.symbols);
	if (wants_variables)
		put_table(image->findings, "variables", kernel->variables);
	return NULL;
}

static bool recall(const struct findings *findings, bool wants_variables, struct kernel_symbols *kernel)
{
	struct cursor kept, functions, variables = { 0 };
	struct text_places places;

	if (!findings_get(findings, KIND, "places", &kept) || !cursor_copy(&kept, &places, sizeof(places)) ||
	    !findings_get(findings, KIND, "functions", &functions) ||
	    (wants_variables && !findings_get(findings, KIND, "variables", &variables)))
		return false;
	kernel->text.start = places.start;
	kernel->text.size = places.size;
	kernel->text_address = places.text_address;
	kernel->stext_address = places.stext_address;
	kernel->etext_address = places.etext_address;
	kernel->edata_address = places.edata_address;
	memcpy(kernel->well_known, places.well_known, sizeof(places.well_known));
	kernel->text.symbols = table_from(functions);
	kernel->variables = table_from(variables);
	return true;
}

struct error *text_symbols_fill(struct linux_image *image, bool wants_variables,
				struct kernel_symbols *kernel)
{
	kernel->text.build_id = linux_image_build_id(image);
	kernel->release = image->version ? kernel_files_release_in(image->version) : NULL;
	return recall(image->findings, wants_variables, kernel) ? NULL
								: build(image, wants_variables, kernel);
}
