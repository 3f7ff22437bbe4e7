#include "host/perfdata/tracing.h"

#include "host/base/bytes.h"

#include <event-parse.h>

static const char magic[] = "\027\010Dtracing";

/* libtraceevent trusts the offsets in a sample, which are 16 bits each for a start and a length. */
enum {
	RAW_BUFFER_SIZE = 3 << 16
};

struct tracing {
	struct tep_handle *tep;
	struct trace_seq text;
	uint8_t *raw;
	const struct pointer_namer *namer;
	GArray *named; /* struct kernel_function_name: those in the sample at hand. */
	GString *line;
};

/* libtraceevent crashes on some print formats that name a field which the event lacks. */
static bool prints_own_fields(const char *fields, const char *print, const char *system)
{
	static const char use[] = "REC->";
	struct tep_handle *scratch = tep_alloc();
	bool all = !tep_parse_event(scratch, fields, strlen(fields), system);

	for (const char *at = print; all && (at = strstr(at, use));) {
		at += strlen(use);
		g_autofree char *name =
			g_strndup(at, strspn(at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"));
		all = tep_find_any_field(tep_get_first_event(scratch), name);
	}
	tep_free(scratch);
	return all;
}

static void add_format(struct tep_handle *tep, struct cursor format, const char *system)
{
	g_autofree char *whole = g_strndup((const char *)format.data, format.size);
	const char *print = strstr(whole, "\nprint fmt:");

	if (!print)
		return;
	g_autofree char *fields = g_strdup_printf("%.*s\nprint fmt: \"\"\n", (int)(print - whole), whole);
	const char *text = prints_own_fields(fields, print, system) ? whole : fields;
	tep_parse_event(tep, text, strlen(text), system);
}

static void read_formats(struct tep_handle *tep, struct cursor *cur, const char *system)
{
	for (uint32_t count = cursor_u32(cur); count && !cur->overrun; count--) {
		struct cursor format = cursor_slice(cur, cursor_u64(cur), 1);
		if (format.size)
			add_format(tep, format, system);
	}
}

static void read_tracing_data(struct tep_handle *tep, struct cursor cur)
{
	const uint8_t *start = cursor_take(&cur, strlen(magic));

	if (!start || memcmp(start, magic, strlen(magic)) != 0)
		return;
	cursor_string(&cur);
	bool big_endian = cursor_u8(&cur);
	cur.swap = big_endian != (G_BYTE_ORDER == G_BIG_ENDIAN);
	tep_set_file_bigendian(tep, big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(tep, cursor_u8(&cur) == 4 ? 4 : 8);
	cursor_u32(&cur);
	for (int header = 0; header < 2; header++) {
		cursor_string(&cur);
		cursor_take(&cur, cursor_u64(&cur));
	}
	read_formats(tep, &cur, "ftrace");
	for (uint32_t systems = cursor_u32(&cur); systems && !cur.overrun; systems--)
		read_formats(tep, &cur, cursor_string(&cur));
}

static char *resolve(void *context, unsigned long long *address, char **module)
{
	struct tracing *tracing = context;
	struct kernel_function_name function;

	if (!tracing->namer || !tracing->namer->find(tracing->namer->context, *address, &function))
		return NULL;
	g_array_append_val(tracing->named, function);
	*address = function.start;
	return (char *)function.name;
}

struct tracing *tracing_create(const struct metadata *metadata)
{
	struct tracing *tracing = g_new0(struct tracing, 1);
	size_t size = 0;
	const void *data = metadata->tracing_data ? g_bytes_get_data(metadata->tracing_data, &size) : NULL;

	tep_set_loglevel(TEP_LOG_NONE);
	tracing->tep = tep_alloc();
	tracing->raw = g_malloc0(RAW_BUFFER_SIZE);
	trace_seq_init(&tracing->text);
	tracing->named = g_array_new(FALSE, FALSE, sizeof(struct kernel_function_name));
	tracing->line = g_string_new(NULL);
	tep_set_function_resolver(tracing->tep, resolve, tracing);
	read_tracing_data(tracing->tep, cursor_make(data, size, false));
	return tracing;
}

void tracing_destroy(struct tracing *tracing)
{
	trace_seq_destroy(&tracing->text);
	g_array_unref(tracing->named);
	g_string_free(tracing->line, TRUE);
	tep_free(tracing->tep);
	g_free(tracing->raw);
	g_free(tracing);
}

static bool fields_fit(const struct tep_format_field *field, size_t size)
{
	for (; field; field = field->next) {
		if (field->offset < 0 || field->size < 0 ||
		    (size_t)field->offset + (size_t)field->size > size)
			return false;
	}
	return true;
}

static struct tep_event *format_of(const struct tracing *tracing, const struct event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT
		       ? tep_find_event(tracing->tep, (int)event->attr.config)
		       : NULL;
}

char *tracing_event_name(const struct tracing *tracing, const struct event *event)
{
	const struct tep_event *format = format_of(tracing, event);

	return format ? g_strconcat(format->system, ":", format->name, NULL) : NULL;
}

struct field_place tracing_find_field(const struct tracing *tracing, const struct event *event,
				      const char *name)
{
	struct tep_event *format = format_of(tracing, event);
	const struct tep_format_field *field = format ? tep_find_field(format, name) : NULL;

	if (!field || field->offset < 0 || field->offset > UINT16_MAX || field->size < 1 || field->size > 8 ||
	    field->size & (field->size - 1))
		return (struct field_place){ 0 };
	return (struct field_place){ (uint16_t)field->offset, (uint16_t)field->size };
}

/* libtraceevent prints a function and perhaps its offset, where the kernel would add the module. */
static const char *add_modules(struct tracing *tracing)
{
	const char *rest = tracing->text.buffer;

	g_string_truncate(tracing->line, 0);
	for (size_t i = 0; i < tracing->named->len; i++) {
		const struct kernel_function_name *function =
			&g_array_index(tracing->named, struct kernel_function_name, i);
		const char *end = strstr(rest, function->name);
		if (!end)
			continue;
		end += strlen(function->name);
		if (g_str_has_prefix(end, "+0x"))
			end += strspn(end, "+x0123456789abcdef");
		g_string_append_len(tracing->line, rest, end - rest);
		if (function->module)
			g_string_append_printf(tracing->line, " [%s]", function->module);
		rest = end;
	}
	return g_string_append(tracing->line, rest)->str;
}

const char *tracing_format_fields(struct tracing *tracing, const struct event *event, struct cursor raw,
				  const struct pointer_namer *namer)
{
	const struct tep_event *format = format_of(tracing, event);
	struct tep_record record = { .data = tracing->raw, .size = (int)raw.size };

	if (!format || !raw.size || !fields_fit(format->format.common_fields, raw.size) ||
	    !fields_fit(format->format.fields, raw.size))
		return "";
	memcpy(tracing->raw, raw.data, raw.size);
	trace_seq_reset(&tracing->text);
	tracing->namer = namer;
	g_array_set_size(tracing->named, 0);
	tep_print_event(tracing->tep, &tracing->text, &record, "%s", TEP_PRINT_INFO);
	trace_seq_terminate(&tracing->text);
	memset(tracing->raw, 0, raw.size);
	return add_modules(tracing);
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
