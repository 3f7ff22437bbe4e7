#include "host/perfdata/notes/note.h"

#include "host/base/bytes.h"
#include "host/perfdata/format.h"

static const char magic[8] = "KVMPROF";

enum {
	NOTE_HEADER_SIZE = RECORD_HEADER_SIZE + 32,
	MAX_PIECE = RECORD_MAX_SIZE - NOTE_HEADER_SIZE,
	MAX_PAYLOAD = 256 << 20,
};

struct note *note_create(enum note_kind kind, int32_t pid, uint64_t time_ns)
{
	struct note *note = g_new(struct note, 1);
	*note = (struct note){ .kind = kind, .pid = pid, .time_ns = time_ns, .payload = g_byte_array_new() };
	return note;
}

void note_destroy(struct note *note)
{
	g_byte_array_unref(note->payload);
	g_free(note);
}

struct note *note_text_encode(enum note_kind kind, int32_t pid, uint64_t time_ns, const char *text)
{
	struct note *note = note_create(kind, pid, time_ns);

	bytes_put_string(note->payload, text);
	return note;
}

bool note_text_decode(const struct note *note, const char **ret)
{
	struct cursor cur = note_payload(note);

	*ret = cursor_string(&cur);
	return !cur.overrun;
}

void note_encode(const struct note *note, GByteArray *out)
{
	size_t start = out->len;
	uint32_t done = 0;

	do {
		uint32_t size = MIN(note->payload->len - done, MAX_PIECE);
		struct perf_event_header header = { .type = RECORD_NOTE,
						    .size = NOTE_HEADER_SIZE + (size + 7) / 8 * 8 };
		bytes_put(out, &header, sizeof(header));
		bytes_put(out, magic, sizeof(magic));
		bytes_put_u16(out, NOTE_FORMAT_VERSION);
		bytes_put_u16(out, note->kind);
		bytes_put_u32(out, (uint32_t)note->pid);
		bytes_put_u64(out, note->time_ns);
		bytes_put_u32(out, size);
		bytes_put_u32(out, note->payload->len - done - size);
		if (size)
			bytes_put(out, note->payload->data + done, size);
		bytes_align(out, start);
		done += size;
	} while (done < note->payload->len);
}

GPtrArray *note_list_create(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)note_destroy);
}

GByteArray *note_list_encode(const GPtrArray *notes)
{
	GByteArray *records = g_byte_array_new();

	for (size_t i = 0; i < notes->len; i++)
		note_encode(notes->pdata[i], records);
	return records;
}

struct error *note_decode(struct cursor body, struct note **partial, struct note **ret)
{
	const uint8_t *start = cursor_take(&body, sizeof(magic));

	*ret = NULL;
	if (!start || memcmp(start, magic, sizeof(magic)) != 0)
		return NULL; /* Old versions of perf used this type for something else. */
	uint16_t version = cursor_u16(&body), kind = cursor_u16(&body);
	if (version > NOTE_FORMAT_VERSION)
		return error_new("format version %u needs a newer kvmprof: this one reads up to version %d",
				 version, NOTE_FORMAT_VERSION);
	int32_t pid = (int32_t)cursor_u32(&body);
	uint64_t time_ns = cursor_u64(&body);
	uint32_t size = cursor_u32(&body), remaining = cursor_u32(&body);
	const uint8_t *piece = cursor_take(&body, size);

	if (!*partial)
		*partial = note_create(kind, pid, time_ns);
	struct note *note = *partial;
	if (body.overrun || note->kind != kind || note->pid != pid)
		return error_new("a kvmprof note is damaged");
	if ((uint64_t)note->payload->len + size + remaining > MAX_PAYLOAD)
		return error_new("a kvmprof note is larger than the limit of %d MiB", MAX_PAYLOAD >> 20);
	note->swap = body.swap;
	bytes_put(note->payload, piece, size);
	if (!remaining)
		*ret = TAKE(*partial);
	return NULL;
}
