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

/* One of the kernel's records, from its header on. Its bytes are valid until the next stream_next(). */
struct timed_record {
	const uint8_t *bytes;
	struct event *event;
	uint64_t time_ns;
};

/* For one of the kernel's records. @events must not be empty. */
struct timed_record stream_item_time(const struct stream_item *item, struct event_list *events);

/*
 * Steps over up to @room samples, far faster than stream_next(). It stops at any other record, and at one
 * that is not whole in the buffer or is in the other byte order. Returns their number.
 */
size_t stream_take_samples(struct stream *stream, struct event_list *events, struct timed_record *ret,
			   size_t room);

static inline uint64_t stream_offset_of(const struct stream *stream, const struct timed_record *record)
{
	return stream->buffer_offset + (uint64_t)(record->bytes - stream->buffer);
}

/* The header of the kernel's record at @bytes. */
static inline struct record_header record_split(const uint8_t *bytes, bool swap, struct cursor *ret_body)
{
	struct cursor start = cursor_make(bytes, RECORD_HEADER_SIZE, swap);
	struct record_header header = record_kernel_header_parse(&start);

	cursor_init(ret_body, bytes + RECORD_HEADER_SIZE, header.size - RECORD_HEADER_SIZE, swap);
	return header;
}

/* Says where in the recording @err arose. */
struct error *stream_locate(const struct stream *stream, uint64_t offset, struct error *err);
