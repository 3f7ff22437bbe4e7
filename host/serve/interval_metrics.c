#include "host/serve/interval_metrics.h"

#include "host/analysis/exits/exit_table.h"
#include "host/analysis/exits/vcpu_rows.h"
#include "host/analysis/overview.h"
#include "host/base/text.h"
#include "host/perfdata/notes/device_notes.h"

#define VALUE(metric, ...) (*metrics_value(metrics, metric, (const char *[]){ __VA_ARGS__ }))

/* libvirt's own counters, which start again with the domain. */
static void set_disks(struct metrics *metrics, const struct machine *vm)
{
	static const char *const operations[DISK_DIRECTIONS] = { "read", "write", "flush" };

	if (!vm->disk_notes || !vm->disk_notes->len)
		return;
	struct cursor disks = note_payload(vm->disk_notes->pdata[vm->disk_notes->len - 1]);
	for (struct disk_counters disk; disk_counters_next(&disks, &disk);) {
		g_autofree char *name = text_printable(disk.name);
		for (int i = 0; i < DISK_DIRECTIONS; i++) {
			VALUE(METRIC_DISK_REQUESTS, vm->label, name, operations[i]) = disk.requests[i];
			VALUE(METRIC_DISK_SECONDS, vm->label, name, operations[i]) = disk.busy_ns[i];
			if (i != DISK_FLUSHES)
				VALUE(METRIC_DISK_BYTES, vm->label, name, operations[i]) = disk.bytes[i];
		}
	}
}

static void add_vcpus(struct metrics *metrics, const struct pipeline *pipeline, const struct filter *filter)
{
	g_autoptr(GArray) rows = vcpu_rows_create(pipeline, filter, true);

	for (size_t i = 0; i < rows->len; i++) {
		const struct vcpu_row *row = &g_array_index(rows, struct vcpu_row, i);
		VALUE(METRIC_VCPUS, row->label) = row->threads;
		for (int state = 0; state < STATE_COUNT; state++)
			VALUE(METRIC_VCPU_SECONDS, row->label, vcpu_state_names[state].name) +=
				row->ns[state];
		set_disks(metrics, row->vm);
	}
}

static void add_exits(struct metrics *metrics, const struct live_interval *interval)
{
	struct key_list keys = { { key_find("vm"), key_find("reason") }, 2 };
	SCOPED(exit_table_deinit) struct exit_table table;

	exit_table_init(&table, interval->pipeline, &interval->exits,
			&(struct exit_request){ &keys, ALL_EXITS });
	for (size_t i = 0; i < table.rows->len; i++) {
		const struct exit_row *row = exit_table_row(&table, i);
		*metrics_value(metrics, METRIC_EXITS, row->values) += row->figures.count;
		*metrics_value(metrics, METRIC_EXIT_SECONDS, row->values) += row->figures.total_ns;
	}
}

static void add_samples(struct metrics *metrics, const struct live_interval *interval)
{
	SCOPED(shares_deinit) struct shares shares;

	shares_init(&shares);
	shares_add(&shares, &(struct report_input){ NULL, interval->pipeline, &interval->profile },
		   ALL_EVENTS);
	for (size_t i = 0; i < shares.all->len; i++) {
		const struct share *share = &g_array_index(shares.all, struct share, i);
		for (int mode = 0; share->kind == SHARE_VM && mode < MODE_COUNT; mode++)
			VALUE(METRIC_SAMPLES, share->name, mode_name(mode)) += share->by_mode[mode].samples;
	}
}

static void add_drops(struct metrics *metrics, const struct live_interval *interval)
{
	for (size_t i = 0; i < interval->drops->len; i++) {
		const struct drop *drop = &g_array_index(interval->drops, struct drop, i);
		const struct machine *vm = machines_get(interval->pipeline->machines, drop->pid);
		if (!machine_is_host(vm) && drop->count)
			VALUE(METRIC_DROPPED, vm->label, drop_cause_key(drop->cause)) += drop->count;
	}
}

void metrics_add_interval(struct metrics *metrics, const struct live_interval *interval,
			  const struct filter *filter)
{
	*metrics_value(metrics, METRIC_RECORDED_SECONDS, NULL) += interval->elapsed_ns;
	*metrics_value(metrics, METRIC_LOST_RECORDS, NULL) += interval->lost;
	add_vcpus(metrics, interval->pipeline, filter);
	add_exits(metrics, interval);
	add_samples(metrics, interval);
	add_drops(metrics, interval);
}
