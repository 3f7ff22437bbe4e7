#include "host/perfdata/reading/stream.h"

#include "host/base/io.h"

#include <inttypes.h>

enum {
	BUFFER_SIZE = 128 << 10
};

struct stream stream_make(const struct stream *like, uint64_t offset, uint64_t end)
{
	return (struct stream){
		.fd = like->fd,
		.part = like->part,
		.swap = like->swap,
		.unpacked = like->unpacked,
		.offset = offset,
		.end = end,
	};
}

void stream_deinit(struct stream *stream)
{
	g_clear_pointer(&stream->buffer, g_free);
}

struct error *stream_locate(const struct stream *stream, uint64_t offset, struct error *err)
{
	return error_wrap(err, "at offset %" PRIu64 "%s%s%s", offset,
			  stream->unpacked ? " of the decompressed data" : "", stream->part ? " of " : "",
			  stream->part ? stream->part : "");
}

static struct error *refill(struct stream *stream)
{
	if (!stream->buffer) {
		stream->capacity = MIN(stream->end - stream->offset, BUFFER_SIZE);
		stream->buffer = g_malloc(stream->capacity);
	}
	size_t size = MIN(stream->end - stream->offset, stream->capacity);
	stream->buffer_offset = stream->offset;
	stream->buffer_end = stream->offset + size;
	return io_read_at(stream->fd, stream->buffer, size, stream->offset);
}

/* The caller has checked that the range holds @size more bytes. */
static inline struct error *buffer(struct stream *stream, size_t size)
{
	return G_UNLIKELY(stream->offset + size > stream->buffer_end) ? refill(stream) : NULL;
}

static inline const uint8_t *buffered(const struct stream *stream)
{
	return stream->buffer + (stream->offset - stream->buffer_offset);
}

static uint64_t payload_size(uint32_t type, struct cursor body)
{
	if (type == RECORD_TRACING_DATA)
		return cursor_u32(&body);
	return type == RECORD_AUXTRACE ? cursor_u64(&body) : 0;
}

struct error *stream_next_slowly(struct stream *stream, struct stream_item *ret, bool *found)
{
	uint64_t left = stream->end - stream->offset;

	*found = false;
	if (left < RECORD_HEADER_SIZE)
		return NULL;
	TRY(buffer(stream, RECORD_HEADER_SIZE));
	struct cursor start = cursor_make(buffered(stream), RECORD_HEADER_SIZE, stream->swap);
	struct record_header header = record_header_parse(&start);
	if (header.size < RECORD_HEADER_SIZE)
		return stream_locate(stream, stream->offset,
				     error_new("damaged: a record of size %" PRIu64, header.size));
	if (header.size > left)
		return NULL;
	/* Only simpleperf's own records are longer than the buffer, and none of them is read. */
	size_t size = MIN(header.size, BUFFER_SIZE);
	TRY(buffer(stream, size));
	cursor_init(&ret->body, buffered(stream) + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE,
		    stream->swap);
	uint64_t payload = payload_size(header.type, cursor_rest(&ret->body));
	if (payload > left - header.size)
		return NULL;
	ret->header = header;
	ret->offset = stream->offset;
	ret->payload_size = payload;
	stream->offset += header.size + payload;
	*found = true;
	return NULL;
}
