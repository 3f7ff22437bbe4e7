/* The text for single exits: each vCPU's last ones, or the slow ones. */
#include "host/base/clock.h"
#include "host/base/text.h"
#include "host/output/grid.h"
#include "host/output/stat/stat.h"

#include <inttypes.h>

char *fault_describe(const struct fault *fault)
{
	static const char *const leads[] = {
		[FAULT_EXCEPTION] = "exception",
		[FAULT_DELIVERING] = "while taking exception",
		[FAULT_INJECTED] = "KVM injected exception",
		[FAULT_TRIPLE] = "triple fault",
		[FAULT_MEMORY] = "fault in the host's page tables",
	};

	if (!fault->kind)
		return NULL;
	GString *text = g_string_new(leads[fault->kind]);
	if (fault->kind == FAULT_TRIPLE && fault->has_vector)
		g_string_append_printf(text, " %s", leads[FAULT_DELIVERING]);
	if (fault->has_vector)
		g_string_append_printf(text, " %u", fault->vector);
	if (fault->has_vector && fault->vector_name)
		g_string_append_printf(text, " (%s)", fault->vector_name);
	if (fault->has_error)
		g_string_append_printf(text, ", error code 0x%" PRIx64, fault->error);
	if (fault->has_address)
		g_string_append_printf(text, ", %s 0x%" PRIx64,
				       fault->kind == FAULT_TRIPLE ? "last page fault at" : "address",
				       fault->address);
	return g_string_free(text, FALSE);
}

static const char *value(const struct stat_report *report, const struct exit *exit, const char *key)
{
	return key_find(key)->value(report->pipeline, &exit->at);
}

static void write_frame(const struct stat_report *report, uint32_t location, FILE *out)
{
	struct names *names = report->pipeline->names;
	const char *line = names_source_line(names, location);
	const struct frame *frame = names_frame(names, location);

	if (frame->is_mark)
		fprintf(out, "      %s\n", frame->symbol);
	else if (*line != '?')
		fprintf(out, "      %s at %s\n", names_symbol(names, location), line);
	else if (frame->symbol)
		fprintf(out, "      %s+0x%" PRIx64 " in %s\n", frame->symbol, frame->offset, frame->dso);
	else
		fprintf(out, "      %s in %s\n", names_symbol(names, location), frame->dso);
}

static void write_exit(const struct stat_report *report, const struct exit *exit, bool with_owner, FILE *out)
{
	const struct stacks *stacks = &report->pipeline->stacks;
	g_autofree char *lead = g_strdup_printf("  %" PRIu64 ".%06" PRIu64 "  ", exit->time_ns / SECOND_NS,
						exit->time_ns / 1000 % 1000000);
	g_autofree char *fault = fault_describe(&exit->fault);
	g_autoptr(GString) text = g_string_new(NULL);

	if (with_owner)
		g_string_append_printf(text, "%s, vCPU %s: ", value(report, exit, "vm"),
				       value(report, exit, "vcpu"));
	g_string_append(text, value(report, exit, "reason"));
	if (!g_str_equal(value(report, exit, "detail"), NO_VALUE))
		g_string_append_printf(text, ", %s", value(report, exit, "detail"));
	if (fault)
		g_string_append_printf(text, ": %s", fault);
	if (exit->duration_ns == NO_DURATION)
		g_string_append(text, "; no entry followed");
	else
		g_string_append_printf(text, "; %s", text_duration(exit->duration_ns).text);
	if (exit->borrows_address)
		g_string_append(text, ". The CPU kept no address, so this is that of the exit before");
	paragraph_write(lead, text->str, report->columns, out);
	write_frame(report, exit->at.location, out);
	for (uint32_t stack = exit->at.callers; stack != NO_STACK; stack = stacks_caller(stacks, stack))
		write_frame(report, stacks_location(stacks, stack), out);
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
