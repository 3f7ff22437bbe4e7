#include "host/perfdata/notes/file_note.h"

#include "host/perfdata/format.h"
#include "host/perfdata/notes/note_fields.h"

struct note *file_note_encode(const struct file_note *file)
{
	struct note *note = note_create(file->is_jit ? NOTE_JIT : NOTE_FILE, HOST_PID, 0);

	bytes_put_string(note->payload, file->path);
	note_put_build_id(note->payload, &file->build_id);
	bytes_put(note->payload, (uint32_t[]){ file->major, file->minor }, 8);
	bytes_put(note->payload, (uint64_t[]){ file->inode, file->generation, file->bias }, 24);
	bytes_put_string(note->payload, file->unresolved_reason);
	bytes_put(note->payload, file->frame, file->frame_size);
	return note;
}

bool file_note_decode(const struct note *note, struct file_note *ret)
{
	struct cursor cur = note_payload(note);

	ret->is_jit = note->kind == NOTE_JIT;
	ret->path = cursor_string(&cur);
	ret->build_id = note_read_build_id(&cur);
	ret->major = cursor_u32(&cur);
	ret->minor = cursor_u32(&cur);
	ret->inode = cursor_u64(&cur);
	ret->generation = cursor_u64(&cur);
	ret->bias = cursor_u64(&cur);
	ret->unresolved_reason = cursor_string(&cur);
	ret->frame_size = cursor_left(&cur);
	ret->frame = cursor_take(&cur, ret->frame_size);
	return !cur.overrun;
}
