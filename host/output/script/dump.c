#include "host/output/script/dump.h"

#include "host/perfdata/record_text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	ROW_BYTES = 16
};

static void write_bytes(const struct cursor *body, FILE *out)
{
	for (size_t row = 0; row < body->size; row += ROW_BYTES) {
		char digits[3 * ROW_BYTES + 1] = "", letters[ROW_BYTES + 1] = "";
		for (size_t i = 0; i < MIN(body->size - row, ROW_BYTES); i++) {
			uint8_t byte = body->data[row + i];
			memcpy(digits + 3 * i,
			       (char[]){ ' ', "0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 0xf] },
			       3);
			letters[i] = (char)(g_ascii_isprint(byte) ? byte : '.');
		}
		fprintf(out, ".  %04zx: %-*s  %s\n", RECORD_HEADER_SIZE + row, 3 * ROW_BYTES, digits,
			letters);
	}
}

static void write_chain(struct cursor chain, FILE *out)
{
	while (cursor_left(&chain))
		fprintf(out, "... chain: %016" PRIx64 "\n", cursor_u64(&chain));
}

static void write_stacks(const struct record *sample, FILE *out)
{
	write_chain(sample->sample.callchain, out);
	for (struct cursor branches = record_extras(sample)->branches; branches_count(&branches);) {
		struct branch branch = branch_parse(&branches);
		fprintf(out, "... branch: %016" PRIx64 " -> %016" PRIx64 "\n", branch.from, branch.to);
	}
}

void dump_record(void *out, const struct stream_item *item, const struct record *record)
{
	const char *name = record_type_name(item->header.type);
	g_autofree char *text =
		record ? record_text(record) : g_strconcat("PERF_RECORD_", name ? name : "UNKNOWN", NULL);

	fprintf(out, "%" PRIu64 " 0x%" PRIx64 " [0x%" PRIx64 "]: %s\n.  type %u, misc 0x%x\n",
		record ? record->time_ns : 0, item->offset, item->header.size, text, item->header.type,
		item->header.misc);
	if (record && record->type == PERF_RECORD_SAMPLE)
		write_stacks(record, out);
	if (record && record->type == RECORD_CALLCHAIN_DEFERRED)
		write_chain(record->deferred.addresses, out);
	write_bytes(&item->body, out);
	fputc('\n', out);
}
