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

/* For stream_next(): a record that is not whole in the buffer, or is a tool's. */
struct error *stream_next_slowly(struct stream *stream, struct stream_item *ret, bool *found);

/* Sets *@found to false, and stays where it is, when no whole record is left. */
static inline struct error *stream_next(struct stream *stream, struct stream_item *ret, bool *found)
{
	uint64_t offset = stream->offset;

	if (G_UNLIKELY(offset + RECORD_HEADER_SIZE > stream->buffer_end))
		return stream_next_slowly(stream, ret, found);
	const uint8_t *bytes = stream->buffer + (offset - stream->buffer_offset);
	struct cursor start = cursor_make(bytes, RECORD_HEADER_SIZE, stream->swap);
	struct record_header header = record_header_parse(&start);
	if (G_UNLIKELY(header.type >= RECORD_FIRST_TOOL_TYPE || header.size < RECORD_HEADER_SIZE ||
		       offset + header.size > stream->buffer_end))
		return stream_next_slowly(stream, ret, found);
	cursor_init(&ret->body, bytes + RECORD_HEADER_SIZE, header.size - RECORD_HEADER_SIZE, start.swap);
	ret->header.type = header.type;
	ret->header.misc = header.misc;
	ret->header.size = header.size;
	ret->offset = offset;
	ret->payload_size = 0;
	stream->offset = offset + header.size;
	*found = true;
	return NULL;
}

/* Says where in the recording @err arose. */
struct error *stream_locate(const struct stream *stream, uint64_t offset, struct error *err);
