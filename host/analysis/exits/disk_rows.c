#include "host/analysis/exits/disk_rows.h"

#include "host/base/text.h"

#include <inttypes.h>

#define NEAR_LIMIT 0.8

enum {
	MOST_DISKS = 256 /* Of one VM. */
};

static bool reaches_limit(const uint64_t gained[DISK_DIRECTIONS], const uint64_t limits[DISK_DIRECTIONS],
			  uint64_t ns)
{
	const uint64_t used[] = { gained[DISK_READS], gained[DISK_WRITES],
				  gained[DISK_READS] + gained[DISK_WRITES] };
	bool any = false;

	for (int i = 0; i < DISK_DIRECTIONS; i++)
		any |= limits[i] && (double)used[i] * 1e9 >= NEAR_LIMIT * (double)limits[i] * (double)ns;
	return any;
}

/* Counters that have fallen are those of another disk under the same name. */
static void add_interval(struct disk_row *row, const struct disk_counters *before, struct disk_counters now,
			 uint64_t ns)
{
	for (int i = 0; i < DISK_DIRECTIONS; i++) {
		if (now.requests[i] < before->requests[i] || now.bytes[i] < before->bytes[i] ||
		    now.busy_ns[i] < before->busy_ns[i])
			return;
		now.requests[i] -= before->requests[i];
		now.bytes[i] -= before->bytes[i];
		now.busy_ns[i] -= before->busy_ns[i];
	}
	for (int i = 0; i < DISK_DIRECTIONS; i++) {
		row->gained.requests[i] += now.requests[i];
		row->gained.bytes[i] += now.bytes[i];
		row->gained.busy_ns[i] += now.busy_ns[i];
		row->gained.request_limits[i] = now.request_limits[i];
		row->gained.byte_limits[i] = now.byte_limits[i];
	}
	row->elapsed_ns += ns;
	if (reaches_limit(now.requests, now.request_limits, ns) ||
	    reaches_limit(now.bytes, now.byte_limits, ns))
		row->limited_ns += disk_sum(now.busy_ns);
}

static bool find_disk(const struct note *note, const char *name, struct disk_counters *ret)
{
	struct cursor disks = note_payload(note);

	for (int i = 0; i < MOST_DISKS && disk_counters_next(&disks, ret); i++) {
		if (g_str_equal(ret->name, name))
			return true;
	}
	return false;
}

/* The VM's rows begin at @first. */
static void add_readings(const struct pipeline *pipeline, const struct machine *vm,
			 const struct note *const *pair, GArray *rows, guint first)
{
	struct cursor disks = note_payload(pair[1]);
	struct disk_counters before, now;

	for (int i = 0; i < MOST_DISKS && disk_counters_next(&disks, &now); i++) {
		const char *name = text_intern(pipeline->machines->strings, now.name);
		guint index = first;
		while (index < rows->len && g_array_index(rows, struct disk_row, index).gained.name != name)
			index++;
		if (index - first == MOST_DISKS || !find_disk(pair[0], now.name, &before))
			continue;
		g_array_append_vals(rows, &(struct disk_row){ vm, { name } }, index == rows->len);
		add_interval(&g_array_index(rows, struct disk_row, index), &before, now,
			     pair[1]->time_ns - pair[0]->time_ns);
	}
}

GArray *disk_rows_create(const struct pipeline *pipeline, const struct filter *filter, uint64_t start_ns,
			 uint64_t end_ns)
{
	g_autoptr(GPtrArray) machines = machines_in_order(pipeline->machines);
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct disk_row));

	for (size_t m = 0; m < machines->len; m++) {
		const struct machine *vm = machines->pdata[m];
		guint first = rows->len, count = vm->disk_notes ? vm->disk_notes->len : 0;
		for (guint i = 1; i < count && filter_accepts_vm(filter, vm->label, vm->pid); i++) {
			const struct note *const *pair =
				(const struct note *const *)vm->disk_notes->pdata + i - 1;
			if (pair[1]->time_ns > MAX(start_ns, pair[0]->time_ns) && pair[0]->time_ns < end_ns)
				add_readings(pipeline, vm, pair, rows, first);
		}
	}
	for (guint i = rows->len; i--;) {
		if (!g_array_index(rows, struct disk_row, i).elapsed_ns)
			g_array_remove_index(rows, i);
	}
	return rows;
}

const char *const disk_limit_names[DISK_LIMITS] = { "read_iops_sec",  "write_iops_sec",	 "total_iops_sec",
						    "read_bytes_sec", "write_bytes_sec", "total_bytes_sec" };

char *disk_row_limits(const struct disk_row *row)
{
	GString *text = g_string_new(NULL);

	for (int i = 0; i < DISK_LIMITS; i++) {
		if (disk_limit(&row->gained, i))
			g_string_append_printf(text, "%s=%" PRIu64 " ", disk_limit_names[i],
					       disk_limit(&row->gained, i));
	}
	return g_strchomp(g_string_free(text, FALSE));
}
