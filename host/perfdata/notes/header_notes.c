#include "host/perfdata/notes/header_notes.h"

#include "host/base/bytes.h"
#include "host/perfdata/format.h"

struct note *feature_note_encode(unsigned feature, const GByteArray *content)
{
	struct note *note = note_create(NOTE_FEATURE, HOST_PID, 0);

	bytes_put_u64(note->payload, feature);
	bytes_put(note->payload, content->data, content->len);
	return note;
}

bool feature_note_decode(const struct note *note, struct feature_note *ret)
{
	ret->content = note_payload(note);
	ret->feature = cursor_u64(&ret->content);
	return !ret->content.overrun;
}

struct note *auxiliary_note_encode(uint32_t first)
{
	struct note *note = note_create(NOTE_AUXILIARY, HOST_PID, 0);

	bytes_put_u32(note->payload, first);
	return note;
}

bool auxiliary_note_decode(const struct note *note, uint32_t *ret_first)
{
	struct cursor cur = note_payload(note);

	*ret_first = cursor_u32(&cur);
	return !cur.overrun;
}
