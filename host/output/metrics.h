/* Counters and gauges in Prometheus's text format. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum metric {
	METRIC_RECORDED_SECONDS,
	METRIC_LOST_RECORDS,
	METRIC_VCPUS,
	METRIC_VCPU_SECONDS,
	METRIC_EXITS,
	METRIC_EXIT_SECONDS,
	METRIC_SAMPLES,
	METRIC_DROPPED,
	METRIC_DISK_REQUESTS,
	METRIC_DISK_BYTES,
	METRIC_DISK_SECONDS,
	METRICS,
};

struct metrics {
	GTree *series[METRICS]; /* By their labels, as they are printed. */
	GHashTable *seen_ns; /* When each VM's series last changed, by its name. */
};

void metrics_init(struct metrics *metrics);
void metrics_deinit(struct metrics *metrics);

/*
 * The value of a series, which starts as 0. A time is in ns. @labels has a printable text for each of the
 * metric's labels, of which the first is the VM.
 */
uint64_t *metrics_value(struct metrics *metrics, enum metric metric, const char *const *labels);
/* Removes the series of each VM that has had no value since @time_ns. */
void metrics_forget_vms(struct metrics *metrics, uint64_t time_ns);

GString *metrics_format(const struct metrics *metrics);
