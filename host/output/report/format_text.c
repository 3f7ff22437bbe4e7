#include "host/analysis/sums.h"
#include "host/base/text.h"
#include "host/output/grid.h"
#include "host/output/report/call_tree.h"
#include "host/output/report/formats.h"
#include "host/output/summary_text.h"
#include "host/perfdata/guest_waits.h"

#include <inttypes.h>

G_STATIC_ASSERT(MAX_KEYS + 8 <= MAX_GRID_COLUMNS);

enum {
	MOST_VMS = 12,

	WIDE_SCREEN = 110,
};

struct section {
	struct sums sums;
	struct table kinds_of_wait; /* Empty unless the section is of waits. */
};

static void add_share_row(struct grid *grid, const struct table *table, const struct share *share)
{
	grid_add_cell(grid, "%s", share->kind == SHARE_HOST ? "host, for no VM" : share->name);
	grid_add_cell(grid, "%.1f%%", table_percent(table, share->total));
	for (int mode = 0; mode < MODE_COUNT; mode++) {
		if (share->by_mode[mode].samples)
			grid_add_cell(grid, "%.1f%%", table_percent(table, share->by_mode[mode]));
		else
			grid_add_cell(grid, NO_VALUE);
	}
}

static void write_shares(const struct report *report, struct sums *sums, FILE *out)
{
	static const char *const headings[] = { "Total", "Guest kernel", "Guest user", "Host kernel",
						"Host user" };
	g_autoptr(GArray) shares = shares_sort(&sums->shares);
	const struct share *all = (const struct share *)shares->data;
	SCOPED(grid_deinit) struct grid grid;

	grid_init(&grid);
	grid.colour = report->colour;
	grid_add_column(&grid, sums->table.request.event, ALIGN_LEFT);
	for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
		grid_add_column(&grid, headings[i], ALIGN_RIGHT);
	for (size_t i = 0, next; i < shares->len; i = next) {
		struct share share = all[i];
		for (next = i + 1; i >= MOST_VMS && next < shares->len && all[next].kind == SHARE_VM;
		     next++) {
			counts_add(&share.total, all[next].total);
			for (int mode = 0; mode < MODE_COUNT; mode++)
				counts_add(&share.by_mode[mode], all[next].by_mode[mode]);
		}
		g_autofree char *more = g_strdup_printf("%zu more VMs", next - i);
		share.name = next > i + 1 ? more : share.name;
		add_share_row(&grid, &sums->table, &share);
	}
	grid_write(&grid, report->columns, out);
}

static void write_kinds_of_wait(const struct report *report, struct table *table, FILE *out)
{
	SCOPED(grid_deinit) struct grid grid;

	table_finish(table);
	grid_init(&grid);
	grid_add_column(&grid, "VM", ALIGN_LEFT);
	grid_add_column(&grid, "Wait", ALIGN_LEFT);
	grid_add_column(&grid, "Share", ALIGN_RIGHT);
	grid_add_column(&grid, "Threads' time", ALIGN_RIGHT);
	for (size_t i = 0; i < table->rows->len; i++) {
		const struct row *row = table_row(table, i);
		grid_add_cell(&grid, "%s", row->values[0]);
		grid_add_cell(&grid, "%s", row->values[1]);
		grid_add_cell(&grid, "%.1f%%", table_percent(table, row->counts));
		grid_add_cell(&grid, "%s", text_duration(row->counts.period).text);
	}
	grid_write(&grid, report->columns, out);
}

/* On a narrow screen the kernels' long names would crowd out the functions. */
static const char *cell_text(const struct report *report, const char *value)
{
	if (!report->columns || report->columns >= WIDE_SCREEN)
		return value;
	if (g_str_equal(value, GUEST_KERNEL_NAME))
		return "[guest.kernel]";
	return g_str_equal(value, HOST_KERNEL_NAME) ? "[kernel]" : value;
}

static void write_rows(const struct report *report, const struct table *table, const struct key_list *keys,
		       FILE *out)
{
	SCOPED(grid_deinit) struct grid grid;

	grid_init(&grid);
	grid.colour = report->colour;
	if (report->children)
		grid_add_column(&grid, "Total", ALIGN_RIGHT);
	grid_add_column(&grid, report->children ? "Self" : "Share", ALIGN_RIGHT);
	grid_add_column(&grid, "Samples", ALIGN_RIGHT);
	for (size_t k = 0; k < keys->count; k++)
		grid_add_column(&grid, keys->at[k]->heading, keys->at[k]->numeric ? ALIGN_RIGHT : ALIGN_LEFT);
	for (size_t i = 0; i < table->rows->len; i++) {
		const struct row *row = table_row(table, i);
		if (report->children)
			grid_add_cell(&grid, "%.2f%%", table_percent(table, row->total));
		grid_add_cell(&grid, "%.2f%%", table_percent(table, row->counts));
		grid_tint(&grid, tint_of_share(table_percent(table, row->counts)));
		grid_add_cell(&grid, "%" PRIu64, row->counts.samples);
		for (size_t k = 0; k < keys->count; k++)
			grid_add_cell(&grid, "%s", cell_text(report, row->values[k]));
	}
	grid_write(&grid, report->columns, out);
	if (!table->rest_rows)
		return;
	g_autofree char *lead = g_strdup_printf("%*.2f%%  %7" PRIu64 "  ", report->children ? 14 : 5,
						table_percent(table, table->rest), table->rest.samples);
	g_autofree char *text =
		g_strdup_printf("in %zu row%s under %g%% each (--percent-limit 0 shows all)",
				table->rest_rows, text_plural(table->rest_rows), report->percent_limit);
	paragraph_write(lead, text, report->columns, out);
}

/* Each event has a section of its own, so a column for it would only repeat the heading. */
static struct key_list keys_for_sections(const struct key_list *keys)
{
	struct key_list kept = { 0 };

	for (size_t k = 0; k < keys->count; k++) {
		if (keys->at[k] != key_find("event") || keys->count == 1)
			kept.at[kept.count++] = keys->at[k];
	}
	return kept;
}

static bool is_of_waits(const struct report *report, const char *event)
{
	return g_str_equal(event, WAITS_EVENT) && report->filter->off_cpu;
}

static struct section *section_create(const struct report *report, const char *event)
{
	struct key_list keys = keys_for_sections(&report->keys),
			kinds = { { key_find("vm"), key_find("wait") }, 2 };
	struct section *section = g_new(struct section, 1);

	sums_init(&section->sums,
		  &(struct table_request){ &keys, event, report->children && !report->tree,
					   report->percent_limit, report->limit_is_default },
		  report->tree, report->frames_have_lines);
	table_init(&section->kinds_of_wait, &(struct table_request){ &kinds, WAITS_EVENT, .percent_limit = 1,
								     .limit_is_default = true });
	return section;
}

static void section_destroy(void *pointer)
{
	struct section *section = pointer;

	sums_deinit(&section->sums);
	table_deinit(&section->kinds_of_wait);
	g_free(section);
}

static void add_to_sections(const struct report *report, const struct report_input *input,
			    GHashTable *sections)
{
	for (size_t i = 0; i < input->summary.events->len; i++) {
		char *event = input->summary.events->pdata[i];
		if (!g_hash_table_contains(sections, event))
			g_hash_table_insert(sections, event, section_create(report, event));
		struct section *section = g_hash_table_lookup(sections, event);
		sums_add(&section->sums, input);
		if (is_of_waits(report, event))
			table_add(&section->kinds_of_wait, input);
	}
}

static void write_section(const struct report *report, struct section *section, FILE *out)
{
	struct table *table = &section->sums.table;

	table_finish(table);
	fputc('\n', out);
	if (is_of_waits(report, table->request.event))
		write_kinds_of_wait(report, &section->kinds_of_wait, out);
	else
		write_shares(report, &section->sums, out);
	fputc('\n', out);
	if (report->tree)
		call_tree_write(report, table, &section->sums.paths, out);
	else
		write_rows(report, table, &table->keys, out);
}

/* The array owns its texts. */
static GPtrArray *list_hints(const struct pipeline *pipeline)
{
	GPtrArray *hints = g_ptr_array_new_with_free_func(g_free);
	bool is_flat = !pipeline->has_stacks && !pipeline->has_branches;

	if (pipeline->idle_waits_ns)
		g_ptr_array_add(
			hints,
			g_strdup_printf("Threads also waited %s for events or idly. --idle shows that too.",
					text_duration(pipeline->idle_waits_ns).text));
	if (!pipeline->has_waits && events_have_waits(&pipeline->recording->metadata.events))
		g_ptr_array_add(hints, g_strdup("It has guests' waits: see --off-cpu."));
	if (pipeline->exits)
		g_ptr_array_add(hints, g_strdup("It has exits: see kvmprof stat report."));
	if (is_flat && pipeline_has_fields(pipeline, PERF_SAMPLE_BRANCH_STACK))
		g_ptr_array_add(hints, g_strdup("It has branches: see -b or --branch-history."));
	if (is_flat && pipeline_has_fields(pipeline, PERF_SAMPLE_CALLCHAIN))
		g_ptr_array_add(hints, g_strdup("It has call stacks: see -g caller, -g callee, --children or "
						"--format html."));
	return hints;
}

void format_text(const struct report *report, FILE *out)
{
	g_autoptr(GHashTable) sections = g_hash_table_new_full(NULL, NULL, NULL, section_destroy);
	g_autoptr(GPtrArray) hints = NULL;

	READ_EACH_INPUT (input, report->inputs) {
		add_to_sections(report, input, sections);
		hints = hints ? hints : list_hints(input->pipeline);
	}
	g_autoptr(GPtrArray) events = report_inputs_events(report->inputs);
	g_autoptr(GArray) unresolved = report_inputs_unresolved(report->inputs);
	g_autoptr(GPtrArray) warnings = report_inputs_caveats(report->inputs, true);
	uint64_t samples = report_inputs_total(report->inputs).samples;

	report_inputs_write_titles(report->inputs, report->columns, out);
	caveats_write(warnings, report->columns, out);
	for (size_t i = 0; i < events->len; i++)
		write_section(report, g_hash_table_lookup(sections, events->pdata[i]), out);
	unresolved_write(unresolved, samples, "sample", report->all_unresolved, report->columns, out);
	if (!unresolved->len && samples)
		fputs("\nEvery sample has a name.\n", out);
	for (size_t i = 0; hints && i < hints->len; i++)
		paragraph_write("", hints->pdata[i], report->columns, out);
}
