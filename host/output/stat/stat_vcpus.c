/* The text that says where vCPUs' time went, and whom they waited for. */
#include "host/analysis/exits/vcpu_rows.h"
#include "host/base/text.h"
#include "host/output/grid.h"
#include "host/output/stat/stat.h"

enum {
	MOST_VCPU_ROWS = 24,

	WIDE_SCREEN = 100,
};

static bool has_column(const struct stat_report *report, const GArray *rows, enum vcpu_state state)
{
	bool worth_it = state != STATE_UNKNOWN && state != STATE_THROTTLED && state != STATE_STOPPED &&
			state != STATE_PAGING;

	for (size_t i = 0; i < rows->len; i++) {
		const struct vcpu_row *row = &g_array_index(rows, struct vcpu_row, i);
		worth_it |= vcpu_row_percent(row, row->ns[state]) >= 0.05;
	}
	return worth_it && vcpu_state_is_told(&report->pipeline->exits->context.traces, state);
}

static void write_table(const struct stat_report *report, const GArray *rows, bool by_vm, FILE *out)
{
	bool narrow = report->columns && report->columns < WIDE_SCREEN, shown[STATE_COUNT];
	SCOPED(grid_deinit) struct grid grid;

	grid_init(&grid);
	grid_add_column(&grid, "VM", ALIGN_LEFT);
	grid_add_column(&grid, by_vm ? "vCPUs" : "vCPU", ALIGN_RIGHT);
	for (int state = 0; state < STATE_COUNT; state++) {
		shown[state] = has_column(report, rows, state);
		if (shown[state])
			grid_add_column(&grid,
					narrow ? vcpu_state_names[state].brief
					       : vcpu_state_names[state].heading,
					ALIGN_RIGHT);
	}
	for (size_t i = 0; i < rows->len; i++) {
		const struct vcpu_row *row = &g_array_index(rows, struct vcpu_row, i);
		grid_add_cell(&grid, "%s", row->label);
		if (by_vm || row->vcpu != NO_VCPU)
			grid_add_cell(&grid, "%d", by_vm ? (int)row->threads : row->vcpu);
		else
			grid_add_cell(&grid, NO_VALUE);
		for (int state = 0; state < STATE_COUNT; state++) {
			if (shown[state])
				grid_add_cell(&grid, "%.1f%%", vcpu_row_percent(row, row->ns[state]));
		}
	}
	grid_write(&grid, report->columns, out);
}

static void write_halt_storms(const struct stat_report *report, const GArray *rows, FILE *out)
{
	const char *gap = "\n";

	for (size_t i = 0; i < rows->len; i++) {
		const struct vcpu_row *row = &g_array_index(rows, struct vcpu_row, i);
		if (!vcpu_row_has_halt_storm(row))
			continue;
		g_autofree char *vcpu =
			row->vcpu == NO_VCPU ? g_strdup("") : g_strdup_printf("'s vCPU %d", row->vcpu);
		g_autofree char *text = g_strdup_printf(
			"%s%s made %.0f halts a second of under %s, in %.1f%% of its time. Those are a cost, "
			"not idleness.",
			row->label, vcpu, (double)row->short_halts * 1e9 / (double)row->longest_ns,
			text_duration(SHORT_HALT_NS).text, vcpu_row_percent(row, row->short_halts_ns));
		fputs(gap, out);
		paragraph_write("", text, report->columns, out);
		gap = "";
	}
}

void stat_write_vcpus(const struct stat_report *report, FILE *out)
{
	const struct traces *traces = &report->pipeline->exits->context.traces;
	g_autoptr(GArray) each = vcpu_rows_create(report->pipeline, report->filter, false);
	bool by_vm = each->len > MOST_VCPU_ROWS, first = true;
	g_autoptr(GArray) rows =
		by_vm ? vcpu_rows_create(report->pipeline, report->filter, true) : g_array_ref(each);

	if (!rows->len || !traces->has[TRACE_ENTRY])
		return;
	fputc('\n', out);
	write_table(report, rows, by_vm, out);
	for (size_t i = 0; i < rows->len; i++) {
		g_autofree char *waiting =
			vcpu_row_explain_waiting(&g_array_index(rows, struct vcpu_row, i), report->pipeline);
		if (!waiting)
			continue;
		fputs(first ? "\n" : "", out);
		paragraph_write("", waiting, report->columns, out);
		first = false;
	}
	write_halt_storms(report, rows, out);
	if (!traces->has_switches)
		paragraph_write(
			"",
			traces->has[TRACE_TO_HYPERVISOR]
				? "These include the time spent waiting for a host CPU. kvmprof stat record "
				  "tells it apart."
				: "KVM's time includes the hypervisor's, and all include the time spent "
				  "waiting for a host CPU. kvmprof stat record tells them apart.",
			report->columns, out);
}
