/*
 * usage: repeat N FILE > longer
 * Makes a recording of perf's N times as long: its records happen again and again, each time after the last.
 * All of its events must have times in the same place, as they have when one perf record opened them.
 */
#include <err.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	FIRST_TOOL_TYPE = 64,
	FINISHED_ROUND = 68,
};

struct section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t magic, size, attr_size;
	struct section attrs, data, unused;
	uint64_t features[4];
};

#define FOR_EACH_RECORD(record, file)                                                              \
	for (struct perf_event_header * (record) = (void *)((char *)(file) + (file)->data.offset); \
	     (char *)(record) < (char *)(file) + (file)->data.offset + (file)->data.size;          \
	     (record) = (void *)((char *)(record) + (record)->size))

static uint64_t *time_of(const struct file_header *file, struct perf_event_header *record)
{
	uint64_t fields =
		((const struct perf_event_attr *)((const char *)file + file->attrs.offset))->sample_type;
	uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	uint64_t after = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

	if (record->type >= FIRST_TOOL_TYPE)
		return NULL;
	return (uint64_t *)record + (record->type == PERF_RECORD_SAMPLE
					     ? 1 + __builtin_popcountll(fields & before)
					     : record->size / 8 - 1 - __builtin_popcountll(fields & after));
}

/* What has no time describes the start, and is written once. */
static bool recurs(const struct file_header *file, struct perf_event_header *record)
{
	return time_of(file, record) ? *time_of(file, record) : record->type == FINISHED_ROUND;
}

int main(int argc, char **argv)
{
	g_autofree struct file_header *file = NULL;
	uint64_t count = argc == 3 ? strtoull(argv[1], NULL, 10) : 0, first = UINT64_MAX, last = 0, added = 0;
	size_t size;

	if (!count || !g_file_get_contents(argv[2], (char **)&file, &size, NULL))
		errx(2, "usage: repeat N FILE > longer");
	FOR_EACH_RECORD (record, file) {
		added += recurs(file, record) ? (count - 1) * record->size : 0;
		if (time_of(file, record) && recurs(file, record)) {
			first = MIN(first, *time_of(file, record));
			last = MAX(last, *time_of(file, record));
		}
	}
	struct file_header longer = *file;
	size_t end = file->data.offset + file->data.size;
	longer.data.size += added;
	fwrite(&longer, sizeof(longer), 1, stdout);
	fwrite(file + 1, end - sizeof(longer), 1, stdout);
	while (--count) {
		FOR_EACH_RECORD (record, file) {
			if (time_of(file, record) && recurs(file, record))
				*time_of(file, record) += last - first + 1;
			if (recurs(file, record))
				fwrite(record, record->size, 1, stdout);
		}
	}
	struct section *index = (void *)((char *)file + end);
	for (size_t bit = 0; bit < 8 * sizeof(file->features); bit++) {
		if (file->features[bit / 64] >> bit % 64 & 1)
			index++->offset += added;
	}
	return fwrite((char *)file + end, size - end, 1, stdout) != 1;
}
