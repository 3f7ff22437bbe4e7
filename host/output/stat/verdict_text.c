#include "host/output/stat/verdict_text.h"

#include <inttypes.h>

enum {
	LONGEST_CYCLE = 16,
	FEWEST_FOLDED = 3,
	MOST_OTHERS = 4,
};

static void append_exception(GString *text, const struct fault *fault, bool is_triple)
{
	if (fault->has_vector)
		g_string_append_printf(text, " %u", fault->vector);
	if (fault->has_vector && fault->vector_name)
		g_string_append_printf(text, " (%s)", fault->vector_name);
	if (fault->has_error)
		g_string_append_printf(text, ", error code 0x%" PRIx64, fault->error);
	if (fault->has_address)
		g_string_append_printf(text, ", %s 0x%" PRIx64, is_triple ? "last page fault at" : "address",
				       fault->address);
}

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
	append_exception(text, fault, fault->kind == FAULT_TRIPLE);
	return g_string_free(text, FALSE);
}

static const char *describe_frame(struct names *names, uint32_t location)
{
	const char *line = names_source_line(names, location);
	const struct frame *frame = names_frame(names, location);

	if (frame->is_mark)
		return frame->symbol;
	if (*line != '?')
		return names_format(names, "%s at %s%s", names_symbol(names, location), line,
				    frame->is_inlined ? " (inlined)" : "");
	return frame->symbol ? names_format(names, "%s+0x%" PRIx64 " in %s", frame->symbol, frame->offset,
					    frame->dso)
			     : names_format(names, "%s in %s", names_symbol(names, location), frame->dso);
}

/* How many times the @length lines before @at come again from there on. */
static size_t count_repeats(const GPtrArray *lines, size_t at, size_t length)
{
	size_t end = at;

	while (length <= at && end < lines->len && lines->pdata[end] == lines->pdata[end - length])
		end++;
	return (end - at) / length;
}

char *stack_describe(struct names *names, const GArray *stack, const char *indent)
{
	g_autoptr(GPtrArray) lines = g_ptr_array_new();
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < stack->len; i++)
		g_ptr_array_add(lines, (void *)describe_frame(names, g_array_index(stack, uint32_t, i)));
	for (size_t at = 0; at < lines->len;) {
		size_t length = 1, repeats;
		while ((repeats = count_repeats(lines, at, length)) < FEWEST_FOLDED && length < LONGEST_CYCLE)
			length++;
		if (repeats < FEWEST_FOLDED) {
			g_string_append_printf(text, "%s%s\n", indent, (const char *)lines->pdata[at++]);
			continue;
		}
		if (length == 1)
			g_string_append_printf(text, "%s... that frame %zu more times\n", indent, repeats);
		else
			g_string_append_printf(text, "%s... those %zu frames %zu more times\n", indent,
					       length, repeats);
		at += repeats * length;
	}
	return g_string_free(text, FALSE);
}

char *verdict_describe(const struct verdict *verdict)
{
	static const char *const leads[EVENT_KINDS] = {
		[EVENT_RUNNING] = "hang: it was still running when the test was killed",
		[EVENT_HALTED] = "hang: it was halted when the test was killed",
		[EVENT_ASSERTION] = "assertion failed",
		[EVENT_FAULT] = "unhandled exception",
		[EVENT_TRIPLE_FAULT] = "triple fault",
		[EVENT_FAILURE_EXIT] = "it exited with a status of failure",
	};
	const struct event_note *note = &verdict->event.note;
	GString *text = g_string_new(note->flags & EVENT_IS_OVERFLOW ? "stack overflow: " : "");

	if (note->flags & EVENT_IS_WILD)
		g_string_append_printf(text, "wild jump to 0x%" PRIx64 ": ", note->target);
	g_string_append(text, leads[note->kind]);
	if (note->kind == EVENT_TRIPLE_FAULT && note->fault.has_vector)
		g_string_append(text, " while taking exception");
	append_exception(text, &note->fault, note->kind == EVENT_TRIPLE_FAULT);
	return g_string_free(text, FALSE);
}

static void append_heading(GString *text, const struct verdict *verdict)
{
	g_autofree char *what = verdict_describe(verdict);

	g_string_append(text, verdict->vm);
	if (verdict->vcpu != NO_VCPU)
		g_string_append_printf(text, ", vCPU %d", verdict->vcpu);
	g_string_append_printf(text, "%s: %s",
			       verdict->event.note.flags & EVENT_IS_NESTED ? ", in its nested guest" : "",
			       what);
}

static void append_place(GString *text, const struct verdict *verdict)
{
	const char *slash = verdict->path ? strrchr(verdict->path, '/') : NULL;

	if (verdict->function)
		g_string_append_printf(text, " %s %s",
				       verdict->event.note.flags & EVENT_IS_WILD ? "from" : "in",
				       verdict->function);
	if (verdict->path)
		g_string_append_printf(text, " at %s:%d", slash ? slash + 1 : verdict->path, verdict->line);
	if (verdict->loop_first != verdict->loop_last)
		g_string_append_printf(text, ", in a loop over lines %d to %d", verdict->loop_first,
				       verdict->loop_last);
	if (!verdict->function && !verdict->path)
		g_string_append(text, " at a place that its registers and its stack do not tell");
}

static void append_whole(GString *text, struct names *names, const struct verdict *verdict)
{
	const struct event_note *note = &verdict->event.note;
	g_autofree char *stack = stack_describe(names, verdict->stack, "    ");

	append_heading(g_string_append(text, "Verdict: "), verdict);
	append_place(g_string_append(text, "\n "), verdict);
	g_string_append_c(text, '\n');
	if (verdict->source)
		g_string_append_printf(text, "    %d | %s\n", verdict->line, verdict->source);
	if (*note->expression)
		g_string_append_printf(text, "  Expression: %s\n", note->expression);
	if (*note->message)
		g_string_append_printf(text, "  Message: %s\n", note->message);
	if (*stack)
		g_string_append_printf(text, "  Stack:\n%s", stack);
}

char *verdicts_text(const struct pipeline *pipeline, const GArray *verdicts)
{
	const char *absence = verdicts_explain_absence(pipeline);

	if (!verdicts->len)
		return absence ? g_strdup_printf("The test failed, and there can be no verdict: %s.\n",
						 absence)
			       : NULL;
	GString *text = g_string_new(NULL);
	append_whole(text, pipeline->names, &g_array_index(verdicts, struct verdict, 0));
	for (size_t i = 1; i < MIN(verdicts->len, 1 + MOST_OTHERS); i++) {
		append_heading(g_string_append(text, "Also "), &g_array_index(verdicts, struct verdict, i));
		append_place(g_string_append_c(text, ','), &g_array_index(verdicts, struct verdict, i));
		g_string_append_c(text, '\n');
	}
	if (verdicts->len > 1 + MOST_OTHERS)
		g_string_append_printf(text, "stat report --format json has %u more.\n",
				       verdicts->len - 1 - MOST_OTHERS);
	return g_string_free(text, FALSE);
}
