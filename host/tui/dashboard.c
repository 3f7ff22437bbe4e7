#include "host/tui/dashboard.h"

#include "host/analysis/exits/exit_table.h"
#include "host/analysis/exits/vcpu_rows.h"
#include "host/base/text.h"

#include <inttypes.h>

enum {
	MOST_ROWS = 1000,
	MOST_PLAIN_ROWS = 3,
	MOST_PLAIN_VMS = 8,
};

static const struct page_plan {
	const char *figures[5], *keys[5];
} plans[VM_PAGES] = {
	[PAGE_FUNCTIONS] = { { "CPU%" }, { "machine", "task", "dso", "symbol" } },
	[PAGE_PROCESSES] = { { "CPU%" }, { "machine", "guest-pid", "task" } },
	[PAGE_EXITS] = { { "Time%", "Exits/s", "Mean", "99%" }, { "reason", "target", "culprit" } },
	[PAGE_SERVICES] = { { "CPU%" }, { "guest-cgroup", "guest-exe", "guest-container" } },
};

static void pages_destroy(void *pointer)
{
	struct vm_pages *vm = pointer;

	for (int page = 0; page < VM_PAGES; page++)
		sheet_deinit(&vm->pages[page]);
	g_free(vm->waiting);
	g_free(vm);
}

static struct vm_pages *pages_create(void)
{
	struct vm_pages *vm = g_new0(struct vm_pages, 1);

	for (int page = 0; page < VM_PAGES; page++) {
		sheet_init(&vm->pages[page]);
		for (const char *const *figure = plans[page].figures; *figure; figure++)
			sheet_add_column(&vm->pages[page], *figure, ALIGN_RIGHT);
		for (const char *const *key = plans[page].keys; *key; key++)
			sheet_add_column(&vm->pages[page], key_find(*key)->heading, ALIGN_LEFT);
	}
	return vm;
}

static struct key_list keys_of(enum vm_page page)
{
	struct key_list keys = { { key_find("vm") }, 1 };

	for (const char *const *key = plans[page].keys; *key; key++)
		keys.at[keys.count++] = key_find(*key);
	return keys;
}

/* NULL for what is no VM's, and once the page is full. */
static struct sheet *page_for(const struct dashboard *dashboard, const char *vm, enum vm_page page)
{
	struct vm_pages *pages = g_hash_table_lookup(dashboard->pages, vm);

	return pages && sheet_row_count(&pages->pages[page]) < MOST_ROWS ? &pages->pages[page] : NULL;
}

static double percent_of_a_cpu(const struct interval *interval, uint64_t ns)
{
	return 100.0 * (double)ns / (double)interval->elapsed_ns;
}

static double per_second(const struct interval *interval, uint64_t count)
{
	return 1e9 * (double)count / (double)interval->elapsed_ns;
}

static void add_samples(const struct dashboard *dashboard, const struct interval *interval, enum vm_page page)
{
	struct key_list keys = keys_of(page);
	SCOPED(table_deinit) struct table table;

	table_init_from(&table, &(struct report_input){ NULL, interval->pipeline, interval->profile },
			&(struct table_request){ &keys, ALL_EVENTS });
	for (size_t i = 0; i < table.rows->len; i++) {
		const struct row *row = table_row(&table, i);
		struct sheet *sheet = page_for(dashboard, row->values[0], page);
		double percent = percent_of_a_cpu(interval, row->counts.period);
		if (sheet)
			sheet_add_figure(sheet, percent, "%.1f", percent);
		for (size_t k = 1; sheet && k < keys.count; k++)
			sheet_add_text(sheet, row->values[k]);
	}
}

static void add_exit_row(struct sheet *sheet, const struct interval *interval, const struct exit_row *row)
{
	double percent = percent_of_a_cpu(interval, row->overhead.total_ns),
	       rate = per_second(interval, row->figures.count);
	uint64_t mean_ns = exit_figures_mean(row->figures);

	if (row->overhead.count)
		sheet_add_figure(sheet, percent, "%.1f", percent);
	else
		sheet_add_figure(sheet, -1, "idle");
	sheet_add_figure(sheet, rate, "%.0f", rate);
	sheet_add_figure(sheet, (double)mean_ns, "%s",
			 row->figures.timed ? text_duration(mean_ns).text : NO_VALUE);
	sheet_add_figure(sheet, (double)row->p99_ns, "%s",
			 row->figures.timed ? text_duration(row->p99_ns).text : NO_VALUE);
}

/* Returns the count of each VM's exits, by its name in the pipeline's pool. */
static GHashTable *add_exits(const struct dashboard *dashboard, const struct interval *interval)
{
	GHashTable *counts = g_hash_table_new(NULL, NULL);
	struct key_list keys = keys_of(PAGE_EXITS);
	SCOPED(exit_table_deinit) struct exit_table table;

	exit_table_init(&table, interval->pipeline, interval->exits, &(struct exit_request){ &keys });
	for (size_t i = 0; i < table.rows->len; i++) {
		const struct exit_row *row = exit_table_row(&table, i);
		struct sheet *sheet = page_for(dashboard, row->values[0], PAGE_EXITS);
		size_t count =
			GPOINTER_TO_SIZE(g_hash_table_lookup(counts, row->values[0])) + row->figures.count;
		g_hash_table_insert(counts, (void *)row->values[0], GSIZE_TO_POINTER(count));
		if (sheet)
			add_exit_row(sheet, interval, row);
		for (size_t k = 1; sheet && k < keys.count; k++)
			sheet_add_text(sheet, row->values[k]);
	}
	return counts;
}

static void add_vms(struct sheet *sheet, const struct interval *interval, const GArray *list,
		    GHashTable *exit_counts)
{
	const struct vcpu_row *rows = (const struct vcpu_row *)list->data;
	bool shown[STATE_COUNT];

	for (int state = 0; state < STATE_COUNT; state++) {
		shown[state] = state < STATE_PAGING;
		for (size_t i = 0; i < list->len; i++)
			shown[state] |= vcpu_row_percent(&rows[i], rows[i].ns[state]) >= 0.05;
	}
	sheet_add_column(sheet, "VM", ALIGN_LEFT);
	sheet_add_column(sheet, "vCPUs", ALIGN_RIGHT);
	for (int state = 0; state < STATE_COUNT; state++) {
		if (shown[state])
			sheet_add_column(sheet, vcpu_state_names[state].brief, ALIGN_RIGHT);
	}
	sheet_add_column(sheet, "Exits/s", ALIGN_RIGHT);
	for (const struct vcpu_row *row = rows; row && row < rows + list->len; row++) {
		double rate = per_second(interval,
					 GPOINTER_TO_SIZE(g_hash_table_lookup(exit_counts, row->vm->label)));
		sheet_add_text(sheet, row->vm->label);
		sheet_add_figure(sheet, (double)row->threads, "%zu", row->threads);
		for (int state = 0; state < STATE_COUNT; state++) {
			if (shown[state])
				sheet_add_figure(sheet, vcpu_row_percent(row, row->ns[state]), "%.1f",
						 vcpu_row_percent(row, row->ns[state]));
		}
		sheet_add_figure(sheet, rate, "%.0f", rate);
	}
}

struct dashboard *dashboard_create(const struct interval *interval)
{
	struct dashboard *dashboard = g_new(struct dashboard, 1);
	SCOPED(filter_deinit) struct filter everything;

	filter_init(&everything);
	profile_select(interval->profile, interval->pipeline, NULL, &everything);
	exit_profile_select(interval->exits, interval->pipeline, &everything);
	g_autoptr(GArray) vms = vcpu_rows_create(interval->pipeline, &everything, true);
	g_autofree char *lost =
		interval->lost ? g_strdup_printf("; %" PRIu64 " records lost", interval->lost) : g_strdup("");
	dashboard->title =
		g_strdup_printf("%s  %u VM%s; %% of their vCPUs' time in %.1f s%s", interval->time, vms->len,
				text_plural(vms->len), (double)interval->elapsed_ns / 1e9, lost);
	dashboard->pages = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, pages_destroy);
	for (size_t i = 0; i < vms->len; i++) {
		const struct vcpu_row *row = &g_array_index(vms, struct vcpu_row, i);
		struct vm_pages *pages = pages_create();
		pages->waiting = vcpu_row_explain_waiting(row, interval->pipeline);
		g_hash_table_insert(dashboard->pages, g_strdup(row->vm->label), pages);
	}
	add_samples(dashboard, interval, PAGE_FUNCTIONS);
	add_samples(dashboard, interval, PAGE_PROCESSES);
	add_samples(dashboard, interval, PAGE_SERVICES);
	g_autoptr(GHashTable) exit_counts = add_exits(dashboard, interval);
	sheet_init(&dashboard->vms);
	add_vms(&dashboard->vms, interval, vms, exit_counts);
	return dashboard;
}

void dashboard_destroy(struct dashboard *dashboard)
{
	g_hash_table_unref(dashboard->pages);
	sheet_deinit(&dashboard->vms);
	g_free(dashboard->title);
	g_free(dashboard);
}

static void write_head(const struct sheet *sheet, size_t width, FILE *out)
{
	g_autoptr(GPtrArray) rows = sheet_select(sheet, &(struct sheet_view){ 0 });

	g_ptr_array_set_size(rows, (int)MIN(rows->len, MOST_PLAIN_ROWS));
	if (rows->len)
		sheet_write(sheet, rows, NULL, width, out);
}

void dashboard_write(const struct dashboard *dashboard, size_t width, FILE *out)
{
	g_autoptr(GPtrArray) rows = sheet_select(&dashboard->vms, &(struct sheet_view){ GUEST_COLUMN });

	paragraph_write("", dashboard->title, width, out);
	sheet_write(&dashboard->vms, rows, NULL, width, out);
	for (size_t i = 0; i < MIN(rows->len, MOST_PLAIN_VMS); i++) {
		const char *name = ((const struct sheet_cell *)rows->pdata[i])->text;
		const struct vm_pages *vm = g_hash_table_lookup(dashboard->pages, name);
		if (!sheet_row_count(&vm->pages[PAGE_FUNCTIONS]) && !sheet_row_count(&vm->pages[PAGE_EXITS]))
			continue;
		fprintf(out, "\n%s:\n", name);
		if (vm->waiting)
			paragraph_write("", vm->waiting, width, out);
		write_head(&vm->pages[PAGE_FUNCTIONS], width, out);
		write_head(&vm->pages[PAGE_EXITS], width, out);
	}
}
