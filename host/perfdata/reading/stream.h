/* Steps through the records in a range of a file, with a buffer of its own. It borrows the descriptor. */
#pragma once

#include "host/perfdata/record.h"

struct stream {
	int fd;
	const char *part; /* The name of its file in a directory, or NULL. Borrowed. */
	bool swap;
	bool unpacked; /* The file holds what was decompressed, so its offsets are not the recording's. */
	uint64_t offset, end; /* Of the next record, and of the range. */
	uint8_t *buffer;
	size_t capacity;
	uint64_t buffer_offset, buffer_end;
};

struct stream_item {
	struct record_header header;
	struct cursor body; /* Valid until the next step. */
	uint64_t offset;
	uint64_t payload_size; /* Bytes that follow the record without being part of it. */
};

/* A stream over another range of @like's file. */
struct stream stream_make(const struct stream *like, uint64_t offset, uint64_t end);
void stream_deinit(struct stream *stream);

/* Sets *@found to false, and stays where it is, when no whole record is left. */
struct error *stream_next(struct stream *stream, struct stream_item *ret, bool *found);

/* Says where in the recording @err arose. */
struct error *stream_locate(const struct stream *stream, uint64_t offset, struct error *err);
