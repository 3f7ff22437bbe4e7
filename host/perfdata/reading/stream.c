#include "host/perfdata/reading/stream.h"

#include "host/base/io.h"

#include <inttypes.h>

enum {
	BUFFER_SIZE = 128 << 10,
	PREFETCH_DISTANCE = 768,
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

struct error *stream_next(struct stream *stream, struct stream_item *ret, bool *found)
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

struct timed_record stream_item_time(const struct stream_item *item, struct event_list *events)
{
	struct event *event = event_list_match(events, item->header.type, &item->body);
	struct record record;

	if (item->header.type == PERF_RECORD_SAMPLE)
		record.time_ns = cursor_peek_u64(&item->body, event->layout.time, 0);
	else
		record_parse(event, item->header, &item->body, &record);
	return (struct timed_record){ item->body.data - RECORD_HEADER_SIZE, event, record.time_ns };
}

size_t stream_take_samples(struct stream *stream, struct event_list *events, struct timed_record *ret,
			   size_t room)
{
	if (stream->swap || stream->offset >= stream->buffer_end || !events->events->len)
		return 0;
	const uint8_t *start = buffered(stream), *at = start,
		      *end = start + (stream->buffer_end - stream->offset);
	uint32_t id_offset = event_list_id_offset(events);
	struct timed_record *next = ret;

	for (; next < ret + room && end - at >= RECORD_HEADER_SIZE; next++) {
		struct cursor body;
		struct record_header header = record_split(at, false, &body);
		if (header.type != PERF_RECORD_SAMPLE || header.size < RECORD_HEADER_SIZE ||
		    header.size > (size_t)(end - at))
			break;
		struct event *event = event_list_match_id(events, cursor_peek_u64(&body, id_offset, 0));
		*next = (struct timed_record){ at, event, cursor_peek_u64(&body, event->layout.time, 0) };
		at += header.size;
		__builtin_prefetch(at + MIN(PREFETCH_DISTANCE, end - at));
	}
	stream->offset += (uint64_t)(at - start);
	return (size_t)(next - ret);
}
