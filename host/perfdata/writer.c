#include "host/perfdata/writer.h"

#include "host/base/bytes.h"
#include "host/base/io.h"
#include "host/perfdata/notes/header_notes.h"
#include "host/perfdata/pack.h"
#include "host/perfdata/record_encode.h"

#include <errno.h>

enum {
	DATA_SIZE_OFFSET = 48,
	FEATURE_BITS_OFFSET = 72,
	MAX_FEATURE = 63,
	MAX_PIPE_IDS = (RECORD_MAX_SIZE - RECORD_HEADER_SIZE - sizeof(struct perf_event_attr)) / 8,
};

struct writer {
	int fd;
	bool pipe;
	uint64_t data_offset, written;
	GByteArray *pending;
	struct packer *packer; /* Or NULL. */
	GByteArray *unpacked; /* Not yet compressed. In the file it follows @pending. */
	GByteArray *features[MAX_FEATURE + 1];
};

static void put_header(GByteArray *out, uint32_t type, size_t body_size)
{
	struct perf_event_header header = { .type = type,
					    .size = RECORD_HEADER_SIZE + (body_size + 7) / 8 * 8 };
	bytes_put(out, &header, sizeof(header));
}

static void start_pipe(GByteArray *out, const struct event_list *events)
{
	bytes_put(out, (uint64_t[]){ FILE_MAGIC, PIPE_HEADER_SIZE }, PIPE_HEADER_SIZE);
	for (uint32_t i = 0; i < events->events->len; i++) {
		const struct event *event = event_list_at(events, i);
		size_t ids_size = MIN(event->ids->len, MAX_PIPE_IDS) * sizeof(uint64_t);
		put_header(out, RECORD_ATTR, sizeof(event->attr) + ids_size);
		bytes_put(out, &event->attr, sizeof(event->attr));
		bytes_put(out, event->ids->data, ids_size);
	}
}

/* The header, each event with the place of its ids, and the ids. */
static void start_file(GByteArray *out, const struct event_list *events)
{
	uint64_t entry_size = sizeof(struct perf_event_attr) + SECTION_SIZE, count = events->events->len;
	uint64_t ids_offset = FILE_HEADER_SIZE + count * entry_size, data_offset = ids_offset;

	for (uint32_t i = 0; i < count; i++)
		data_offset += event_list_at(events, i)->ids->len * sizeof(uint64_t);
	uint64_t header[FILE_HEADER_SIZE / 8] = {
		FILE_MAGIC, FILE_HEADER_SIZE, entry_size, FILE_HEADER_SIZE, count * entry_size, data_offset,
	};
	bytes_put(out, header, sizeof(header));
	for (uint32_t i = 0; i < count; i++) {
		const struct event *event = event_list_at(events, i);
		bytes_put(out, &event->attr, sizeof(event->attr));
		bytes_put_u64(out, ids_offset);
		bytes_put_u64(out, event->ids->len * sizeof(uint64_t));
		ids_offset += event->ids->len * sizeof(uint64_t);
	}
	for (uint32_t i = 0; i < count; i++)
		bytes_put(out, event_list_at(events, i)->ids->data,
			  event_list_at(events, i)->ids->len * sizeof(uint64_t));
}

struct writer *writer_create(int fd, bool pipe, const struct event_list *events)
{
	struct writer *writer = g_new(struct writer, 1);

	*writer = (struct writer){
		.fd = fd, .pipe = pipe, .pending = g_byte_array_new(), .unpacked = g_byte_array_new()
	};
	(pipe ? start_pipe : start_file)(writer->pending, events);
	writer->data_offset = writer->pending->len;
	return writer;
}

void writer_destroy(struct writer *writer)
{
	for (int i = 0; i <= MAX_FEATURE; i++)
		g_clear_pointer(&writer->features[i], g_byte_array_unref);
	g_byte_array_unref(writer->pending);
	g_byte_array_unref(writer->unpacked);
	packer_release(&writer->packer);
	g_free(writer);
}

void writer_compress(struct writer *writer, int level)
{
	g_autoptr(GByteArray) content = g_byte_array_new();

	writer->packer = packer_create(level);
	packer_put_feature(writer->packer, content);
	writer_add_feature(writer, FEATURE_COMPRESSION, content);
}

/* Compresses the records that wait for it, and returns the pending bytes, ready to be appended to. */
static GByteArray *settled(struct writer *writer)
{
	packer_pack(writer->packer, writer->unpacked, writer->pending);
	g_byte_array_set_size(writer->unpacked, 0);
	return writer->pending;
}

void writer_add_bytes(struct writer *writer, const void *records, size_t size)
{
	bytes_put(writer->packer ? writer->unpacked : writer->pending, records, size);
}

void writer_add_record(struct writer *writer, const struct record *record)
{
	record_encode(record, settled(writer));
}

void writer_add_note(struct writer *writer, const struct note *note)
{
	note_encode(note, settled(writer));
}

/* In a pipe perf expects features as records of its own. */
static void add_pipe_feature(GByteArray *out, unsigned feature, const GByteArray *content)
{
	size_t start = out->len;

	if (feature == FEATURE_TRACING_DATA) {
		put_header(out, RECORD_TRACING_DATA, 8);
		bytes_put(out, (uint32_t[]){ (content->len + 7) / 8 * 8, 0 }, 8);
	} else if (feature != FEATURE_BUILD_ID && content->len <= RECORD_MAX_SIZE - RECORD_HEADER_SIZE - 8) {
		put_header(out, RECORD_FEATURE, 8 + content->len);
		bytes_put_u64(out, feature);
	} else {
		return;
	}
	bytes_put(out, content->data, content->len);
	bytes_align(out, start);
}

void writer_add_feature(struct writer *writer, unsigned feature, const GByteArray *content)
{
	SCOPED(note_release) struct note *note = feature_note_encode(feature, content);

	writer_add_note(writer, note);
	if (writer->pipe) {
		add_pipe_feature(writer->pending, feature, content);
		return;
	}
	if (!writer->features[feature])
		writer->features[feature] = g_byte_array_new();
	bytes_put(writer->features[feature], content->data, content->len);
}

void writer_end_round(struct writer *writer)
{
	put_header(settled(writer), RECORD_FINISHED_ROUND, 0);
}

uint64_t writer_size(const struct writer *writer)
{
	return writer->written + writer_pending(writer);
}

size_t writer_pending(const struct writer *writer)
{
	return writer->pending->len + writer->unpacked->len;
}

static struct error *update_header(const struct writer *writer, off_t offset, uint64_t value)
{
	if (pwrite(writer->fd, &value, sizeof(value), offset) < 0)
		return error_from_errno(errno, "cannot write");
	return NULL;
}

static struct error *write_pending(struct writer *writer)
{
	struct error *err = io_write_all(writer->fd, writer->pending->data, writer->pending->len);

	if (!err)
		writer->written += writer->pending->len;
	g_byte_array_set_size(writer->pending, 0);
	return err;
}

struct error *writer_flush(struct writer *writer)
{
	if (!settled(writer)->len)
		return NULL;
	TRY(write_pending(writer));
	return writer->pipe ? NULL
			    : update_header(writer, DATA_SIZE_OFFSET, writer->written - writer->data_offset);
}

static struct error *write_trailer(struct writer *writer)
{
	uint64_t bits = 0;

	for (int i = 0; i <= MAX_FEATURE; i++)
		bits |= (uint64_t)(writer->features[i] != NULL) << i;
	uint64_t offset = writer->written + (uint64_t)__builtin_popcountll(bits) * SECTION_SIZE;
	for (int i = 0; i <= MAX_FEATURE; i++) {
		if (!writer->features[i])
			continue;
		bytes_put(writer->pending, (uint64_t[]){ offset, writer->features[i]->len }, SECTION_SIZE);
		offset += writer->features[i]->len;
	}
	for (int i = 0; i <= MAX_FEATURE; i++) {
		if (writer->features[i])
			bytes_put(writer->pending, writer->features[i]->data, writer->features[i]->len);
	}
	TRY(write_pending(writer));
	return update_header(writer, FEATURE_BITS_OFFSET, bits);
}

struct error *writer_finish(struct writer *writer)
{
	SCOPED(note_release) struct note *end = note_create(NOTE_END, HOST_PID, 0);

	writer_add_note(writer, end);
	TRY(writer_flush(writer));
	return writer->pipe ? NULL : write_trailer(writer);
}
