#include "host/output/metrics.h"

#include "host/base/clock.h"

#include <inttypes.h>

static const struct {
	const char *name, *help, *labels[4];
} families[METRICS] = {
	[METRIC_RECORDED_SECONDS] = { "recorded_seconds_total", "The time that the other counters cover." },
	[METRIC_LOST_RECORDS] = { "lost_records_total",
				  "Samples and other records that the kernel had no room for." },
	[METRIC_VCPUS] = { "vcpus", "The VM's vCPUs.", { "vm" } },
	[METRIC_VCPU_SECONDS] = { "vcpu_seconds_total",
				  "Where the time of the VM's vCPUs went.",
				  { "vm", "state" } },
	[METRIC_EXITS] = { "exits_total", "Exits that have ended.", { "vm", "reason" } },
	[METRIC_EXIT_SECONDS] = { "exit_seconds_total",
				  "Their time, until the next entry.",
				  { "vm", "reason" } },
	[METRIC_SAMPLES] = { "samples_total",
			     "Samples of the guest, and of the host's work for it.",
			     { "vm", "mode" } },
	[METRIC_DROPPED] = { "dropped_samples_total",
			     "Samples that were left without a stack.",
			     { "vm", "cause" } },
	[METRIC_DISK_REQUESTS] = { "disk_requests_total",
				   "Requests that the disk has served.",
				   { "vm", "disk", "operation" } },
	[METRIC_DISK_BYTES] = { "disk_bytes_total", "Their bytes.", { "vm", "disk", "operation" } },
	[METRIC_DISK_SECONDS] = { "disk_seconds_total", "Their time.", { "vm", "disk", "operation" } },
};

struct series {
	uint64_t value;
	const char *vm; /* A key of seen_ns, or NULL. */
};

static int compare_texts(const void *left, const void *right, void *context)
{
	return strcmp(left, right);
}

void metrics_init(struct metrics *metrics)
{
	for (int metric = 0; metric < METRICS; metric++)
		metrics->series[metric] = g_tree_new_full(compare_texts, NULL, g_free, g_free);
	metrics->seen_ns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	metrics_value(metrics, METRIC_RECORDED_SECONDS, NULL);
	metrics_value(metrics, METRIC_LOST_RECORDS, NULL);
}

void metrics_deinit(struct metrics *metrics)
{
	for (int metric = 0; metric < METRICS; metric++)
		g_tree_unref(metrics->series[metric]);
	g_hash_table_unref(metrics->seen_ns);
}

static char *format_labels(const char *const *names, const char *const *texts)
{
	GString *all = g_string_new(NULL);

	for (size_t i = 0; names[i]; i++) {
		g_string_append_printf(all, "%c%s=\"", i ? ',' : '{', names[i]);
		for (const char *at = texts[i]; *at; at++)
			g_string_append_c(*at == '"' || *at == '\\' ? g_string_append_c(all, '\\') : all,
					  *at);
		g_string_append(all, names[i + 1] ? "\"" : "\"}");
	}
	return g_string_free(all, FALSE);
}

static const char *see_vm(struct metrics *metrics, const char *name)
{
	void *key, *seen_ns;

	if (!g_hash_table_lookup_extended(metrics->seen_ns, name, &key, &seen_ns))
		g_hash_table_insert(metrics->seen_ns, key = g_strdup(name), seen_ns = g_new(uint64_t, 1));
	*(uint64_t *)seen_ns = now_ns();
	return key;
}

uint64_t *metrics_value(struct metrics *metrics, enum metric metric, const char *const *labels)
{
	g_autofree char *key = format_labels(families[metric].labels, labels);
	struct series *series = g_tree_lookup(metrics->series[metric], key);

	if (!series)
		g_tree_insert(metrics->series[metric], g_steal_pointer(&key),
			      series = g_new0(struct series, 1));
	series->vm = labels ? see_vm(metrics, labels[0]) : NULL;
	return &series->value;
}

static void forget_vm(struct metrics *metrics, const char *vm)
{
	for (int metric = 0; metric < METRICS; metric++) {
		g_autoptr(GPtrArray) keys = g_ptr_array_new();
		for (GTreeNode *node = g_tree_node_first(metrics->series[metric]); node;
		     node = g_tree_node_next(node)) {
			if (((struct series *)g_tree_node_value(node))->vm == vm)
				g_ptr_array_add(keys, g_tree_node_key(node));
		}
		for (size_t i = 0; i < keys->len; i++)
			g_tree_remove(metrics->series[metric], keys->pdata[i]);
	}
}

void metrics_forget_vms(struct metrics *metrics, uint64_t time_ns)
{
	GHashTableIter iter;
	void *vm, *seen_ns;

	g_hash_table_iter_init(&iter, metrics->seen_ns);
	while (g_hash_table_iter_next(&iter, &vm, &seen_ns)) {
		if (*(uint64_t *)seen_ns >= time_ns)
			continue;
		forget_vm(metrics, vm);
		g_hash_table_iter_remove(&iter);
	}
}

GString *metrics_format(const struct metrics *metrics)
{
	GString *text = g_string_new(NULL);

	for (int metric = 0; metric < METRICS; metric++) {
		const char *name = families[metric].name;
		g_string_append_printf(text, "# HELP kvmprof_%s %s\n# TYPE kvmprof_%s %s\n", name,
				       families[metric].help, name,
				       g_str_has_suffix(name, "_total") ? "counter" : "gauge");
		for (GTreeNode *node = g_tree_node_first(metrics->series[metric]); node;
		     node = g_tree_node_next(node)) {
			uint64_t value = ((struct series *)g_tree_node_value(node))->value;
			g_string_append_printf(text, "kvmprof_%s%s ", name,
					       (const char *)g_tree_node_key(node));
			if (strstr(name, "seconds"))
				g_string_append_printf(text, "%" PRIu64 ".%09" PRIu64 "\n", value / SECOND_NS,
						       value % SECOND_NS);
			else
				g_string_append_printf(text, "%" PRIu64 "\n", value);
		}
	}
	return text;
}
