#include "host/perfdata/tracing/trace_printer.h"

#include "host/perfdata/tracing/trace_child.h"

enum {
	MOST_FAILURES = 4, /* Each failure may have taken a child's whole time limit. */
	MOST_REMEMBERED_BYTES = 8 << 20,
	ENTRY_OVERHEAD = 128,
};

struct trace_printer {
	bool big_endian;
	int long_size;
	struct trace_child child;
	GPtrArray *failed; /* struct trace_format */
	GHashTable *printed; /* From a struct sample to its text. Most samples recur, and asking the child is
				slow. */
	size_t printed_bytes;
	GArray *named; /* struct kernel_function_name: those in the sample at hand. */
	GString *line;
	struct trace_packet packet;
};

struct sample {
	const struct trace_format *format;
	const uint8_t *bytes;
	size_t size;
};

static guint sample_hash(const void *key)
{
	const struct sample *sample = key;
	uint64_t hash = 0;

	for (struct cursor cur = cursor_make(sample->bytes, sample->size, false);
	     cursor_left(&cur) >= sizeof(uint32_t);)
		hash = (hash + cursor_u32(&cur)) * 0x9e3779b97f4a7c15;
	return (guint)(hash >> 32);
}

static gboolean sample_equal(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return a->format == b->format && a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

struct trace_printer *trace_printer_create(bool big_endian, int long_size)
{
	struct trace_printer *printer = g_new0(struct trace_printer, 1);

	printer->big_endian = big_endian;
	printer->long_size = long_size;
	printer->failed = g_ptr_array_new();
	printer->printed = g_hash_table_new_full(sample_hash, sample_equal, g_free, g_free);
	printer->named = g_array_new(FALSE, FALSE, sizeof(struct kernel_function_name));
	printer->line = g_string_new(NULL);
	return printer;
}

void trace_printer_destroy(struct trace_printer *printer)
{
	trace_child_stop(&printer->child);
	g_ptr_array_unref(printer->failed);
	g_hash_table_unref(printer->printed);
	g_array_unref(printer->named);
	g_string_free(printer->line, TRUE);
	g_free(printer);
}

static void remember(struct trace_printer *printer, const struct sample *sample, const char *text)
{
	struct sample *copy = g_malloc(sizeof(*copy) + sample->size);

	if (printer->printed_bytes > MOST_REMEMBERED_BYTES) {
		g_hash_table_remove_all(printer->printed);
		printer->printed_bytes = 0;
	}
	*copy = (struct sample){ sample->format, memcpy(copy + 1, sample->bytes, sample->size),
				 sample->size };
	printer->printed_bytes += sample->size + strlen(text) + ENTRY_OVERHEAD;
	g_hash_table_insert(printer->printed, copy, g_strdup(text));
}

static bool answer(struct trace_printer *printer, const struct pointer_namer *namer)
{
	struct kernel_function_name function;

	if (!namer || !namer->find(namer->context, printer->packet.address, &function))
		function = (struct kernel_function_name){ "" };
	g_array_append_val(printer->named, function);
	return trace_packet_send(printer->child.fd, PACKET_FUNCTION, function.start, function.name,
				 strlen(function.name));
}

/* Leaves the text in the packet. */
static bool ask_child(struct trace_printer *printer, const struct sample *sample,
		      const struct pointer_namer *namer)
{
	g_array_set_size(printer->named, 0);
	if ((!printer->child.pid &&
	     !trace_child_start(&printer->child, printer->big_endian, printer->long_size)) ||
	    !trace_packet_send(printer->child.fd, PACKET_SAMPLE, (uintptr_t)sample->format, sample->bytes,
			       sample->size))
		return false;
	while (trace_packet_receive(printer->child.fd, &printer->packet)) {
		if (printer->packet.kind != PACKET_POINTER || !answer(printer, namer))
			return printer->packet.kind == PACKET_TEXT;
	}
	return false;
}

/* libtraceevent prints a function and perhaps its offset, where the kernel would add the module. */
static const char *add_modules(struct trace_printer *printer, const char *rest)
{
	g_string_truncate(printer->line, 0);
	for (size_t i = 0; i < printer->named->len; i++) {
		const struct kernel_function_name *function =
			&g_array_index(printer->named, struct kernel_function_name, i);
		const char *end = *function->name ? strstr(rest, function->name) : NULL;
		if (!end)
			continue;
		end += strlen(function->name);
		if (g_str_has_prefix(end, "+0x"))
			end += strspn(end, "+x0123456789abcdef");
		g_string_append_len(printer->line, rest, end - rest);
		if (function->module)
			g_string_append_printf(printer->line, " [%s]", function->module);
		rest = end;
	}
	return g_string_append(printer->line, rest)->str;
}

const char *trace_printer_print(struct trace_printer *printer, const struct trace_format *format,
				struct cursor raw, const struct pointer_namer *namer)
{
	const struct sample sample = { format, raw.data, raw.size };
	const char *known = g_hash_table_lookup(printer->printed, &sample);

	if (known)
		return known;
	if (printer->failed->len == MOST_FAILURES || g_ptr_array_find(printer->failed, format, NULL))
		return "";
	if (!ask_child(printer, &sample, namer)) {
		trace_child_stop(&printer->child);
		g_ptr_array_add(printer->failed, (void *)format);
		return "";
	}
	/* A pointer's name depends on the kernel at the sample's time, so such texts are not cached. */
	if (!printer->named->len)
		remember(printer, &sample, printer->packet.bytes);
	return add_modules(printer, printer->packet.bytes);
}
