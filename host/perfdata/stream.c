#include "host/perfdata/stream.h"

#include "host/base/io.h"

#include <inttypes.h>

enum {
	BUFFER_SIZE = 128 << 10
};

struct stream stream_make(const struct stream *like, uint64_t offset, uint64_t end)
{
	return (struct stream){
		.fd = like->fd,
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
	return error_wrap(err, "at offset %" PRIu64 "%s", offset,
			  stream->unpacked ? " of the decompressed data" : "");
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
static inline struct error *peek(struct stream *stream, size_t size, struct cursor *ret)
{
	if (G_UNLIKELY(stream->offset + size > stream->buffer_end))
		TRY(refill(stream));
	*ret = cursor_make(stream->buffer + (stream->offset - stream->buffer_offset), size, stream->swap);
	return NULL;
}

static uint64_t payload_size(uint32_t type, struct cursor body)
{
	if (type == RECORD_TRACING_DATA)
		return cursor_u32(&body);
	return type == RECORD_AUXTRACE ? cursor_u64(&body) : 0;
}

struct error *stream_next(struct stream *stream, struct stream_item *ret, bool *found)
{
	uint64_t left = stream->end - stream->offset;

	*found = false;
	if (left < RECORD_HEADER_SIZE)
		return NULL;
	TRY(peek(stream, RECORD_HEADER_SIZE, &ret->body));
	ret->header = record_header_parse(&ret->body);
	ret->offset = stream->offset;
	if (ret->header.size < RECORD_HEADER_SIZE)
		return stream_locate(stream, ret->offset,
				     error_new("damaged: a record of size %u", ret->header.size));
	if (ret->header.size > left)
		return NULL;
	/* Only simpleperf's own records are longer than the buffer, and none of them is read. */
	TRY(peek(stream, MIN(ret->header.size, BUFFER_SIZE), &ret->body));
	ret->body.pos = RECORD_HEADER_SIZE;
	ret->payload_size = payload_size(ret->header.type, ret->body);
	if (ret->payload_size > left - ret->header.size)
		return NULL;
	stream->offset += ret->header.size + ret->payload_size;
	*found = true;
	return NULL;
}
