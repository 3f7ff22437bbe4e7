#include "host/cli/flags/stat_flags.h"

#include "host/cli/flags/analysis_flags.h"
#include "host/cli/flags/output_flags.h"

#include <inttypes.h>

static struct error *set_device(const struct flag *flag, const char *value, void *field)
{
	return flag_choose(value, (const char *[]){ "vmexit", "ioport", "mmio", "msr", NULL }, field);
}

/* "sample" and "time" are perf's words. */
static struct error *set_ranking(const struct flag *flag, const char *value, void *field)
{
	const char *word = g_str_equal(value, "sample") ? "count"
			   : g_str_equal(value, "time") ? "mean"
							: value;

	return flag_choose(word, (const char *[]){ "total", "count", "mean", "max", NULL }, field);
}

#define AT(field) offsetof(struct stat_flags, field)

const struct flag stat_flag_table[] = {
	{ 's', "sort", "KEY,...", flag_set_exit_keys, AT(keys), "the columns (vm,reason)" },
	{ 0, "event", "KIND", set_device, AT(device), "vmexit, or the accesses: ioport, mmio or msr" },
	{ 'k', "key", "FIGURE", set_ranking, AT(ranking), "rank by total, count, mean or max (total)" },
	{ 0, "duration", "MICROSECONDS", flag_set_microseconds, AT(slow_ns),
	  "only slower exits, each listed; no halts" },
	{ 0, "percent-limit", "N", flag_set_percent, AT(percent_limit),
	  "text leaves out rows under N% (0.1)" },
	{ 0, "stdio", NULL, flag_ignore },
	{ 0 },
};

/* Reasons and MSRs match in either case. Numbers are hexadecimal, as they are shown, with or without 0x. */
static struct error *add_exit_filter(const struct flag *flag, const char *value, void *filter)
{
	const struct key *key = key_find(flag->name);
	g_auto(GStrv) values = g_strsplit(value, ",", -1);

	for (char **one = values; *one; one++) {
		g_autofree char *lower = g_ascii_strdown(g_strstrip(*one), -1),
				*upper = g_ascii_strup(*one, -1);
		guint64 number;
		bool is_number = g_ascii_string_to_unsigned(lower + (g_str_has_prefix(lower, "0x") ? 2 : 0),
							    16, 0, UINT64_MAX, &number, NULL);
		g_autofree char *hex = is_number ? g_strdup_printf("0x%" PRIx64, number) : NULL;
		filter_allow(filter, key, hex ? hex : lower);
		filter_allow(filter, key, upper);
		filter_allow(filter, key, *one);
	}
	return *values ? NULL : error_new("the list is empty");
}

const struct flag exit_filter_flags[] = {
	{ 0, "reason", "LIST", add_exit_filter, 0, "only these reasons" },
	{ 0, "port", "LIST", add_exit_filter, 0, "only these ports, in hexadecimal" },
	{ 0, "mmio", "LIST", add_exit_filter, 0, "only these MMIO addresses, in hexadecimal" },
	{ 0, "msr", "LIST", add_exit_filter, 0, "only these MSRs, by name or in hexadecimal" },
	{ 0, "device", "LIST", add_exit_filter, 0, "only these devices, as in 'virtio-blk vda'" },
	{ 0, "handler", "WHO", add_exit_filter, 0, "only those that kernel or hypervisor handled" },
	{ 0, "srcline", "LIST", add_exit_filter, 0, "only these lines, as FILE:LINE" },
	{ 0 },
};

struct stat_report stat_flags_report(const struct stat_flags *flags)
{
	static const char *const default_keys[] = { [DEVICE_NONE] = "vm,reason",
						    [DEVICE_PORT] = "vm,port,access",
						    [DEVICE_MMIO] = "vm,mmio,access",
						    [DEVICE_MSR] = "vm,msr,access" };
	struct stat_report report = {
		.keys = flags->keys,
		.keys_are_given = flags->keys.count,
		.ranking = flags->ranking,
		.device = flags->device,
		.percent_limit = flags->percent_limit < 0 ? 0.1 : flags->percent_limit,
	};

	if (!report.keys_are_given)
		error_destroy(flag_set_exit_keys(NULL, default_keys[flags->device], &report.keys));
	return report;
}
