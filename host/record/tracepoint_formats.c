#include "host/record/tracepoint_formats.h"

#include "host/perfdata/tracing/tracing.h"
#include "host/system/tracefs.h"

struct trace_format *tracepoint_format_load(const char *name)
{
	g_autofree char *text = tracefs_read_format(name);
	g_autofree char *system = g_strndup(name, strcspn(name, ":"));

	return text ? trace_format_create(system, cursor_make(text, strlen(text), false)) : NULL;
}

static void format_clear(void *pointer)
{
	struct tracepoint_format *format = pointer;
	g_free(format->system);
	g_free(format->format);
}

void tracepoint_formats_encode(const struct event_list *events, GByteArray *out)
{
	g_autoptr(GArray) formats = g_array_new(FALSE, FALSE, sizeof(struct tracepoint_format));

	g_array_set_clear_func(formats, format_clear);
	for (uint32_t i = 0; i < events->events->len; i++) {
		const struct event *event = event_list_at(events, i);
		char *text =
			event->attr.type == PERF_TYPE_TRACEPOINT ? tracefs_read_format(event->name) : NULL;
		if (text)
			g_array_append_vals(formats,
					    &(struct tracepoint_format){
						    g_strndup(event->name, strcspn(event->name, ":")), text },
					    1);
	}
	if (!formats->len)
		return;
	g_autofree char *page = tracefs_read_header("header_page");
	g_autofree char *event = tracefs_read_header("header_event");
	tracing_encode(out, page ? page : "", event ? event : "", (struct tracepoint_format *)formats->data,
		       formats->len);
}

void tracepoint_formats_init_traces(const struct event_list *events, struct traces *traces)
{
	GByteArray *formats = g_byte_array_new();

	tracepoint_formats_encode(events, formats);
	g_autoptr(GBytes) tracing_data = g_byte_array_free_to_bytes(formats);
	traces_init(traces, &(struct metadata){ .events = *events, .tracing_data = tracing_data });
}
