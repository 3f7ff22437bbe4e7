#include "host/record/trace_fields.h"

#include "host/exits/traces.h"
#include "host/perfdata/notes/withheld.h"
#include "host/record/tracepoint_formats.h"

static struct field_place find_place(const struct trace_format *format, const char *name)
{
	const struct format_field *field = format ? trace_format_field(format, name) : NULL;

	return field ? (struct field_place){ (uint16_t)field->offset, (uint16_t)field->size }
		     : (struct field_place){ 0 };
}

static bool is_trace(const struct event *event, enum trace_kind kind)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT && g_str_equal(event->name, trace_types[kind].name);
}

struct trace_fields trace_fields_find(const struct event *event)
{
	bool is_io = is_trace(event, TRACE_PORT) || is_trace(event, TRACE_MMIO);
	enum trace_kind kind = is_trace(event, TRACE_WAKE) ? TRACE_WAKE : TRACE_MIGRATE;

	if (!is_io && !(event->is_host_wide && is_trace(event, kind)))
		return (struct trace_fields){ TRACES_OTHER };
	SCOPED(trace_format_release) struct trace_format *format = tracepoint_format_load(event->name);
	if (is_io)
		return (struct trace_fields){ TRACES_IO, find_place(format, "val") };
	return (struct trace_fields){ kind == TRACE_WAKE ? TRACES_WAKEUP : TRACES_MIGRATION,
				      find_place(format, "comm"),
				      find_place(format, trace_types[kind].fields[FIELD_TID]),
				      find_place(format, trace_types[kind].fields[FIELD_CPU]) };
}

/* In newer kernels the name follows the fields, and its own field has its offset and its size. */
static struct field_place locate_name(struct field_place field, const struct cursor *raw)
{
	uint64_t location = field_read(field, raw);

	return field.size == sizeof(uint32_t)
		       ? (struct field_place){ (uint16_t)location, (uint16_t)(location >> 16) }
		       : field;
}

/* A secret that cannot be found takes all the fields with it. */
void trace_fields_withhold(const struct trace_fields *fields, const struct record *sample, uint8_t *bytes)
{
	const struct cursor *raw = &sample->sample.raw;
	struct field_place place =
		fields->kind == TRACES_IO ? fields->secret : locate_name(fields->secret, raw);
	uint8_t *start = bytes + (raw->data + raw->pos - bytes);
	uint16_t misc = sample->misc | MISC_VALUE_WITHHELD;

	if (!place.size || (size_t)place.offset + place.size > cursor_left(raw))
		place = (struct field_place){ 0, (uint16_t)cursor_left(raw) };
	memset(start + place.offset, 0, place.size);
	if (fields->kind == TRACES_IO)
		memcpy(bytes + offsetof(struct perf_event_header, misc), &misc, sizeof(misc));
	else if (place.size > 1)
		start[place.offset] = '?';
}
