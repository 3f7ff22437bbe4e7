#include "host/perfdata/tracing/tracing.h"

#include "host/base/bytes.h"

static const char magic[] = "\027\010Dtracing";

struct tracing {
	GHashTable *formats; /* struct trace_format, by its id. */
	struct trace_printer *printer; /* NULL if there is no tracing data. */
};

static void read_formats(struct tracing *tracing, struct cursor *cur, const char *system)
{
	if (strnlen(system, NAME_MAX + 1) > NAME_MAX)
		cur->overrun = true;
	for (uint32_t count = cursor_u32(cur); count && !cur->overrun; count--) {
		struct trace_format *format =
			trace_format_create(system, cursor_slice(cur, cursor_u64(cur), 1));
		if (format)
			g_hash_table_insert(tracing->formats, GUINT_TO_POINTER(format->id), format);
	}
}

static void read_tracing_data(struct tracing *tracing, struct cursor cur)
{
	const uint8_t *start = cursor_take(&cur, strlen(magic));

	if (!start || memcmp(start, magic, strlen(magic)) != 0)
		return;
	cursor_string(&cur);
	bool big_endian = cursor_u8(&cur);
	cur.swap = big_endian != (G_BYTE_ORDER == G_BIG_ENDIAN);
	int long_size = cursor_u8(&cur) == 4 ? 4 : 8;
	cursor_u32(&cur);
	for (int header = 0; header < 2; header++) {
		cursor_string(&cur);
		cursor_take(&cur, cursor_u64(&cur));
	}
	read_formats(tracing, &cur, "ftrace");
	for (uint32_t systems = cursor_u32(&cur); systems && !cur.overrun; systems--)
		read_formats(tracing, &cur, cursor_string(&cur));
	tracing->printer = trace_printer_create(big_endian, long_size);
}

struct tracing *tracing_create(const struct metadata *metadata)
{
	struct tracing *tracing = g_new0(struct tracing, 1);
	size_t size = 0;
	const void *data = metadata->tracing_data ? g_bytes_get_data(metadata->tracing_data, &size) : NULL;

	tracing->formats = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)trace_format_destroy);
	read_tracing_data(tracing, cursor_make(data, size, false));
	return tracing;
}

void tracing_destroy(struct tracing *tracing)
{
	g_clear_pointer(&tracing->printer, trace_printer_destroy);
	g_hash_table_unref(tracing->formats);
	g_free(tracing);
}

static const struct trace_format *format_of(const struct tracing *tracing, const struct event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT
		       ? g_hash_table_lookup(tracing->formats, GUINT_TO_POINTER((uint32_t)event->attr.config))
		       : NULL;
}

char *tracing_event_name(const struct tracing *tracing, const struct event *event)
{
	const struct trace_format *format = format_of(tracing, event);

	return format ? g_strconcat(format->system, ":", format->name, NULL) : NULL;
}

struct field_place tracing_find_field(const struct tracing *tracing, const struct event *event,
				      const char *name)
{
	const struct trace_format *format = format_of(tracing, event);
	const struct format_field *field = format ? trace_format_field(format, name) : NULL;

	if (!field || field->offset > UINT16_MAX || field->size < 1 || field->size > 8 ||
	    field->size & (field->size - 1))
		return (struct field_place){ 0 };
	return (struct field_place){ (uint16_t)field->offset, (uint16_t)field->size };
}

const char *tracing_format_fields(struct tracing *tracing, const struct event *event, struct cursor raw,
				  const struct pointer_namer *namer)
{
	const struct trace_format *format = format_of(tracing, event);

	return format && format->prints && raw.size && raw.size >= format->sample_size
		       ? trace_printer_print(tracing->printer, format, raw, namer)
		       : "";
}

static void put_file(GByteArray *out, const char *text)
{
	bytes_put_u64(out, strlen(text));
	bytes_put(out, text, strlen(text));
}

void tracing_encode(GByteArray *out, const char *header_page, const char *header_event,
		    const struct tracepoint_format *formats, size_t count)
{
	bytes_put(out, magic, strlen(magic));
	bytes_put_string(out, "0.6");
	bytes_put_u8(out, G_BYTE_ORDER == G_BIG_ENDIAN);
	bytes_put_u8(out, sizeof(long));
	bytes_put_u32(out, (uint32_t)getpagesize());
	bytes_put_string(out, "header_page");
	put_file(out, header_page);
	bytes_put_string(out, "header_event");
	put_file(out, header_event);
	bytes_put_u32(out, 0); /* ftrace's own events */
	bytes_put_u32(out, (uint32_t)count);
	for (size_t i = 0; i < count; i++) {
		bytes_put_string(out, formats[i].system);
		bytes_put_u32(out, 1);
		put_file(out, formats[i].format);
	}
	bytes_put_u32(out, 0); /* kallsyms */
	bytes_put_u32(out, 0); /* printk formats */
	bytes_put_u64(out, 0); /* saved command names */
}
