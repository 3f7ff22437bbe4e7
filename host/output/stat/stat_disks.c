/* What the VMs' disks did, as text and as JSON. */
#include "host/analysis/exits/disk_rows.h"
#include "host/base/text.h"
#include "host/output/grid.h"
#include "host/output/json_values.h"
#include "host/output/stat/stat.h"

#include <inttypes.h>

static GArray *rows_of(const struct stat_report *report)
{
	const struct exits *exits = report->pipeline->exits;

	return disk_rows_create(report->pipeline, report->filter, exits->schedule.start_ns, exits->end_ns);
}

void stat_write_disks(const struct stat_report *report, FILE *out)
{
	static const char *const figures[] = { "Reads", "Writes", "Flushes", "Read", "Written", "Latency" };
	g_autoptr(GArray) rows = rows_of(report);
	SCOPED(grid_deinit) struct grid grid;

	grid_init(&grid);
	grid_add_column(&grid, "VM", ALIGN_LEFT);
	grid_add_column(&grid, "Disk", ALIGN_LEFT);
	for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
		grid_add_column(&grid, figures[i], ALIGN_RIGHT);
	grid_add_column(&grid, "Limit", ALIGN_LEFT);
	for (size_t i = 0; i < rows->len; i++) {
		const struct disk_row *row = &g_array_index(rows, struct disk_row, i);
		g_autofree char *limits = disk_row_limits(row),
				*read = g_format_size(row->gained.bytes[DISK_READS]),
				*written = g_format_size(row->gained.bytes[DISK_WRITES]);
		grid_add_cell(&grid, "%s", row->vm->label);
		grid_add_cell(&grid, "%s", row->gained.name);
		for (int direction = 0; direction < DISK_DIRECTIONS; direction++)
			grid_add_cell(&grid, "%" PRIu64, row->gained.requests[direction]);
		grid_add_cell(&grid, "%s", read);
		grid_add_cell(&grid, "%s", written);
		grid_add_cell(&grid, "%s",
			      disk_sum(row->gained.requests)
				      ? text_duration(disk_row_mean_latency_ns(row)).text
				      : NO_VALUE);
		grid_add_cell(&grid, "%s", *limits ? limits : NO_VALUE);
	}
	if (!rows->len)
		return;
	fputc('\n', out);
	grid_write(&grid, report->columns, out);
}

static json_t *describe_limits(const struct disk_counters *disk)
{
	json_t *limits = json_object();

	for (int i = 0; i < DISK_LIMITS; i++) {
		if (disk_limit(disk, i))
			json_object_set_new(limits, disk_limit_names[i], json_count(disk_limit(disk, i)));
	}
	return limits;
}

json_t *stat_describe_disks(const struct stat_report *report)
{
	g_autoptr(GArray) rows = rows_of(report);
	json_t *disks = json_array();

	for (size_t i = 0; i < rows->len; i++) {
		const struct disk_row *row = &g_array_index(rows, struct disk_row, i);
		const struct disk_counters *gained = &row->gained;
		json_array_append_new(
			disks, json_pack("{ss ss so so so so so so so so}", "vm", row->vm->label, "disk",
					 gained->name, "elapsed_ns", json_count(row->elapsed_ns), "reads",
					 json_count(gained->requests[DISK_READS]), "writes",
					 json_count(gained->requests[DISK_WRITES]), "flushes",
					 json_count(gained->requests[DISK_FLUSHES]), "bytes_read",
					 json_count(gained->bytes[DISK_READS]), "bytes_written",
					 json_count(gained->bytes[DISK_WRITES]), "mean_latency_ns",
					 json_count(disk_row_mean_latency_ns(row)), "limits",
					 describe_limits(gained)));
	}
	return disks;
}
