#include "host/perfdata/notes/elf_note.h"

#include "host/perfdata/notes/note_fields.h"

struct note *elf_note_encode(int32_t pid, uint64_t time_ns, const struct elf_note *elf)
{
	struct note *note = note_text_encode(NOTE_GUEST_ELF, pid, time_ns, elf->path);

	note_put_build_id(note->payload, &elf->build_id);
	bytes_put_u64(note->payload, elf->inode);
	bytes_put(note->payload, elf->segments.data, elf->segments.size);
	return note;
}

bool elf_note_decode(const struct note *note, struct elf_note *ret)
{
	struct cursor cur = note_payload(note);

	ret->path = cursor_string(&cur);
	ret->build_id = note_read_build_id(&cur);
	ret->inode = cursor_u64(&cur);
	ret->segments = cursor_rest(&cur);
	return !cur.overrun && ret->segments.size % (3 * sizeof(uint64_t)) == 0;
}
