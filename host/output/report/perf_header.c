#include "host/output/report/perf_header.h"

#include "host/base/clock.h"

#include <inttypes.h>

#define RULE "# ========\n"

static void write_text(const char *label, const char *text, FILE *out)
{
	if (text)
		fprintf(out, "# %s : %s\n", label, text);
}

static void write_count(const char *label, uint64_t count, const char *unit, FILE *out)
{
	if (count)
		fprintf(out, "# %s : %" PRIu64 "%s\n", label, count, unit);
}

static void write_sample_time(const char *label, uint64_t time_ns, FILE *out)
{
	fprintf(out, "# %s : %" PRIu64 ".%06" PRIu64 "\n", label, (uint64_t)(time_ns / SECOND_NS),
		(uint64_t)(time_ns % SECOND_NS / 1000));
}

/* perf gives the file's mtime here, which a copy changes. */
static void write_date(struct clock_reference clock, FILE *out)
{
	g_autoptr(GDateTime) time =
		clock.wall_ns ? g_date_time_new_from_unix_local((gint64)(clock.wall_ns / SECOND_NS)) : NULL;
	g_autofree char *text = time ? g_date_time_format(time, "%a %b %_d %T %Y") : NULL;

	write_text("captured on   ", text, out);
}

void perf_header_write(const struct recording *recording, FILE *out)
{
	const struct metadata *metadata = &recording->metadata;

	fputs(RULE, out);
	write_date(metadata->clock, out);
	write_text("hostname", metadata->hostname, out);
	write_text("os release", metadata->os_release, out);
	write_text("perf version", metadata->tool_version, out);
	write_text("arch", metadata->arch, out);
	write_count("nrcpus online", metadata->cpus_online, "", out);
	write_count("nrcpus avail", metadata->cpu_count, "", out);
	write_text("cpudesc", metadata->cpu_description, out);
	write_text("cpuid", metadata->cpu_id, out);
	write_count("total memory", metadata->memory_kib, " kB", out);
	write_text("cmdline", metadata->command_line, out);
	for (uint32_t i = 0; i < metadata->events.events->len; i++) {
		const struct event *event = event_list_at(&metadata->events, i);
		fprintf(out, "# event : name = %s, %s = %" PRIu64 "\n", event->name,
			event->attr.freq ? "sample_freq" : "sample_period",
			(uint64_t)event->attr.sample_period);
	}
	write_sample_time("time of first sample", recording->first_sample_ns, out);
	write_sample_time("time of last sample", recording->last_sample_ns, out);
	fprintf(out, "# sample duration : %10.3f ms\n",
		(double)(recording->last_sample_ns - recording->first_sample_ns) / 1e6);
	fputs(RULE "#\n", out);
}
