/* The text for single exits: each vCPU's last ones, or the slow ones. */
#include "host/base/clock.h"
#include "host/base/text.h"
#include "host/output/grid.h"
#include "host/output/stat/stat.h"

#include <inttypes.h>

static const char *value(const struct stat_report *report, const struct exit *exit, const char *key)
{
	return key_find(key)->value(report->pipeline, &exit->at);
}

static void write_exit(const struct stat_report *report, const struct exit *exit, bool with_owner, FILE *out)
{
	g_autoptr(GArray) stack = pipeline_whole_stack(report->pipeline, exit->at);
	g_autofree char *frames = stack_describe(report->pipeline->names, stack, "      ");
	g_autofree char *lead = g_strdup_printf("  %" PRIu64 ".%06" PRIu64 "  ", exit->time_ns / SECOND_NS,
						exit->time_ns / 1000 % 1000000);
	g_autofree char *fault = fault_describe(&exit->fault);
	g_autoptr(GString) text = g_string_new(NULL);

	if (with_owner)
		g_string_append_printf(text, "%s, vCPU %s: ", value(report, exit, "vm"),
				       value(report, exit, "vcpu"));
	g_string_append(text, value(report, exit, "reason"));
	if (!g_str_equal(value(report, exit, "detail"), NO_VALUE))
		g_string_append_printf(text, ", %s", value(report, exit, "target"));
	if (exit->ucall)
		g_string_append_printf(text, ": ucall %s", exit->ucall);
	if (fault)
		g_string_append_printf(text, ": %s", fault);
	if (exit->duration_ns == NO_DURATION)
		g_string_append(text, "; no entry followed");
	else
		g_string_append_printf(text, "; %s", text_duration(exit->duration_ns).text);
	if (exit->borrows_address)
		g_string_append(text, ". The CPU kept no address, so this is that of the exit before");
	paragraph_write(lead, text->str, report->columns, out);
	fputs(frames, out);
}

static int compare_threads(const void *left, const void *right)
{
	const struct exit *a = left, *b = right;
	return (a->at.thread > b->at.thread) - (a->at.thread < b->at.thread);
}

void stat_write_listed(const struct stat_report *report, FILE *out)
{
	g_autoptr(GArray) listed = g_array_copy(report->profile->listed);
	const struct exit *exits = (const struct exit *)listed->data;
	bool by_thread = report->profile->last;

	if (by_thread)
		g_array_sort(listed, compare_threads);
	for (size_t i = 0; i < listed->len; i++) {
		if (!by_thread && !i)
			fprintf(out, "\nSlower than %s:\n", text_duration(report->profile->slow_ns).text);
		else if (by_thread && (!i || exits[i].at.thread != exits[i - 1].at.thread))
			fprintf(out, "\n%s, vCPU %s (thread %s), the latest last:\n",
				value(report, &exits[i], "vm"), value(report, &exits[i], "vcpu"),
				value(report, &exits[i], "tid"));
		write_exit(report, &exits[i], !by_thread, out);
	}
	if (report->profile->unlisted)
		fprintf(out, "  %" PRIu64 " later ones are not listed.\n", report->profile->unlisted);
}
