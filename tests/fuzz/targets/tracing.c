/* A tracepoint's sample of 64 bytes, and then a recording's tracing data. */
#include "host/perfdata/tracing/tracing.h"
#include "tests/fuzz/fuzz.h"

enum {
	SAMPLE_SIZE = 64
};

static bool name_pointer(void *context, uint64_t address, struct kernel_function_name *ret)
{
	*ret = (struct kernel_function_name){ "function", address & 0x10 ? "module" : NULL,
					      address & ~0xffULL };
	return address & 1;
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	const struct event event = { .attr = { .type = PERF_TYPE_TRACEPOINT, .config = 1 } };
	struct cursor input = cursor_make(data, size, false), raw = cursor_slice(&input, SAMPLE_SIZE, 1);

	if (!raw.data)
		return false;
	g_autoptr(GBytes) formats = g_bytes_new(data + input.pos, cursor_left(&input));
	SCOPED(tracing_release)
	struct tracing *tracing = tracing_create(&(struct metadata){ .tracing_data = formats });
	g_autofree char *name = tracing_event_name(tracing, &event);
	uint64_t number = field_read(tracing_find_field(tracing, &event, "number"), &raw);

	return *tracing_format_fields(tracing, &event, raw, &(struct pointer_namer){ name_pointer }) &&
	       name && number;
}

void fuzz_write_seeds(const char *directory)
{
	static const char *const prints[] = {
		"\"%s %d\", __print_symbolic(REC->number, { 1, \"one\" }, { 2, \"two\" }), REC->number / 2",
		"\"%s\", REC->number & 1 ? __print_flags(REC->number, \"|\", { 1, \"A\" }) : REC->comm",
		"\"%pS %ps %s\", (void *)REC->call, REC->call, __get_str(path)",
		"\"%s %pI4 %*d\", __print_hex(REC->comm, REC->number), REC->comm, REC->number, REC->comm[1]",
	};
	const uint8_t sample[SAMPLE_SIZE] = { 1, [4] = 3, [8] = 0x11, [16] = 'c', [24] = 28, 0, 2, 0, 'p' };

	for (size_t i = 0; i < G_N_ELEMENTS(prints); i++) {
		g_autoptr(GByteArray) out = g_byte_array_new();
		g_autofree char *format = g_strconcat(
			"name: event\nID: 1\nformat:\n"
			"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
			"\tfield:int number;\toffset:4;\tsize:4;\tsigned:1;\n"
			"\tfield:void *call;\toffset:8;\tsize:8;\tsigned:0;\n"
			"\tfield:char comm[8];\toffset:16;\tsize:8;\tsigned:0;\n"
			"\tfield:__data_loc char[] path;\toffset:24;\tsize:4;\tsigned:0;\n\nprint fmt: ",
			prints[i], "\n", NULL);
		bytes_put(out, sample, sizeof(sample));
		tracing_encode(out, "", "", &(struct tracepoint_format){ "system", format }, 1);
		fuzz_add_seed(directory, (char[]){ (char)('a' + i), 0 }, out->data, out->len);
	}
}
