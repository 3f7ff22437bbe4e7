#include "host/output/report/perf_table.h"

#include "host/output/grid.h"

#include <inttypes.h>

struct section {
	struct table table;
	struct table finer; /* Also by mode. Empty unless a field needs that. */
	bool needs_modes;
	struct counts (*by_mode)[MODE_COUNT]; /* By the id of a row's group; NULL if no field needs it. */
};

static size_t key_place(const struct key_list *keys, const struct key *key)
{
	size_t place = 0;

	while (keys->at[place] != key)
		place++;
	return place;
}

static enum mode row_mode(const struct key_list *keys, const struct row *row)
{
	const char *name = row->values[key_place(keys, key_find("mode"))];
	enum mode mode = 0;

	while (mode + 1 < MODE_COUNT && !g_str_equal(name, mode_name(mode)))
		mode++;
	return mode;
}

/* The row may have more values than the section has keys. Its group exists, so nothing is added. */
static uint32_t group_of(struct section *section, const struct row *row)
{
	return intern_add(&section->table.groups, (const uint64_t *)row->values);
}

static void split_by_mode(struct section *section)
{
	table_finish(&section->finer);
	section->by_mode = g_malloc0_n(section->table.groups.count, sizeof(*section->by_mode));
	for (size_t i = 0; i < section->finer.rows->len; i++) {
		const struct row *row = table_row(&section->finer, i);
		section->by_mode[group_of(section, row)][row_mode(&section->finer.keys, row)] = row->counts;
	}
}

static struct section *section_create(const struct report *report, const struct perf_fields *fields,
				      const char *event)
{
	struct section *section = g_new0(struct section, 1);
	struct key_list keys = report->keys;

	/* A function has the mark of its mode, so a host's and a guest's of one name are two rows. */
	if (key_list_has(&keys, key_find("symbol")) || !keys.count)
		key_list_add(&keys, key_find(keys.count ? "mode" : "event"));
	table_init(&section->table,
		   &(struct table_request){ .keys = &keys,
					    .event = event,
					    .children = report->children,
					    .percent_limit =
						    report->limit_is_default ? 0 : report->percent_limit });
	key_list_add(&keys, key_find("mode"));
	table_init(&section->finer, &(struct table_request){ .keys = &keys, .event = event });
	for (unsigned mode = 0; mode < MODE_COUNT; mode++)
		section->needs_modes |= perf_fields_have(fields, (struct perf_field){ .figure = mode });
	return section;
}

static void section_destroy(void *pointer)
{
	struct section *section = pointer;

	table_deinit(&section->table);
	table_deinit(&section->finer);
	g_free(section->by_mode);
	g_free(section);
}

static void add_to_sections(const struct report *report, const struct perf_fields *fields,
			    const struct report_input *input, GHashTable *sections)
{
	for (size_t i = 0; i < input->summary.events->len; i++) {
		char *event = input->summary.events->pdata[i];
		if (!g_hash_table_contains(sections, event))
			g_hash_table_insert(sections, event, section_create(report, fields, event));
		struct section *section = g_hash_table_lookup(sections, event);
		table_add(&section->table, input);
		if (section->needs_modes)
			table_add(&section->finer, input);
	}
}

static char *cell_text(struct section *section, const struct row *row, struct perf_field field)
{
	static const char *const marks[MODE_COUNT] = { [MODE_GUEST_KERNEL] = "[g] ",
						       [MODE_GUEST_USER] = "[u] ",
						       [MODE_HOST_KERNEL] = "[k] ",
						       [MODE_HOST_USER] = "[.] " };

	if (field.key)
		return g_strconcat(
			field.key == key_find("symbol") ? marks[row_mode(&section->table.keys, row)] : "",
			row->values[key_place(&section->table.keys, field.key)], NULL);
	if (field.figure == FIGURE_SAMPLES || field.figure == FIGURE_PERIOD)
		return g_strdup_printf("%" PRIu64, field.figure == FIGURE_SAMPLES ? row->counts.samples
										  : row->counts.period);
	struct counts counts = field.figure == FIGURE_OVERHEAD ? row->counts
			       : field.figure == FIGURE_CHILDREN
				       ? row->total
				       : section->by_mode[group_of(section, row)][field.figure];
	return g_strdup_printf("%.2f%%", table_percent(&section->table, counts));
}

static void write_aligned(struct section *section, const struct perf_fields *fields, FILE *out)
{
	G_STATIC_ASSERT(1 + G_N_ELEMENTS(fields->at) <= MAX_GRID_COLUMNS);
	SCOPED(grid_deinit) struct grid grid;

	grid_init(&grid);
	grid_add_column(&grid, "#", ALIGN_LEFT);
	for (size_t f = 0; f < fields->count; f++)
		grid_add_column(&grid, perf_field_heading(fields->at[f]),
				fields->at[f].key ? ALIGN_LEFT : ALIGN_RIGHT);
	for (size_t i = 0; i < section->table.rows->len; i++) {
		grid_add_cell(&grid, " ");
		for (size_t f = 0; f < fields->count; f++) {
			g_autofree char *text =
				cell_text(section, table_row(&section->table, i), fields->at[f]);
			grid_add_cell(&grid, "%s", text);
		}
	}
	grid_write(&grid, 0, out);
}

/* As in perf, a separator in a name becomes a dot. No name passes for a formula, a quotation or a comment. */
static void write_cell(const char *text, const char *separator, FILE *out)
{
	g_autoptr(GString) cell = g_string_new(text);
	const char *start = text + strspn(text, " ");

	g_string_replace(cell, separator, ".", 0);
	fprintf(out, "%s%s", *start && !g_str_equal(text, NO_VALUE) && strchr("=+-@\"#", *start) ? "'" : "",
		cell->str);
}

static void write_separated(struct section *section, const struct perf_fields *fields, const char *separator,
			    FILE *out)
{
	for (size_t f = 0; f < fields->count; f++)
		fprintf(out, "%s%s", f ? separator : "# ", perf_field_heading(fields->at[f]));
	fputc('\n', out);
	for (size_t i = 0; i < section->table.rows->len; i++) {
		for (size_t f = 0; f < fields->count; f++) {
			g_autofree char *text =
				cell_text(section, table_row(&section->table, i), fields->at[f]);
			write_cell(text, separator, out);
			fputs(f + 1 < fields->count ? separator : "\n", out);
		}
	}
}

void perf_table_write(const struct report *report, const struct perf_fields *fields, const char *separator,
		      FILE *out)
{
	g_autoptr(GHashTable) sections = g_hash_table_new_full(NULL, NULL, NULL, section_destroy);
	struct perf_fields shown = *fields;

	for (size_t k = 0; k < report->keys.count; k++)
		perf_fields_add(&shown, (struct perf_field){ report->keys.at[k] });
	READ_EACH_INPUT (input, report->inputs)
		add_to_sections(report, &shown, input, sections);
	g_autoptr(GPtrArray) events = report_inputs_events(report->inputs);
	fprintf(out, "# Total Lost Samples: %" PRIu64 "\n", report_inputs_lost(report->inputs));
	for (size_t i = 0; i < events->len; i++) {
		struct section *section = g_hash_table_lookup(sections, events->pdata[i]);
		table_finish(&section->table);
		if (section->needs_modes)
			split_by_mode(section);
		fprintf(out,
			"#\n# Samples: %" PRIu64 " of event '%s'\n# Event count (approx.): %" PRIu64 "\n#\n",
			section->table.total.samples, (const char *)events->pdata[i],
			section->table.total.period);
		if (separator)
			write_separated(section, &shown, separator, out);
		else
			write_aligned(section, &shown, out);
		if (section->table.rest_rows)
			fprintf(out, "# %.2f%% is in rows under the percent limit\n",
				table_percent(&section->table, section->table.rest));
	}
}
