/* Note 30: the ELF file that a guest is. docs/format.md has the layout. */
#pragma once

#include "host/base/build_id.h"
#include "host/perfdata/notes/note.h"

struct elf_note {
	const char *path; /* On the host. */
	struct build_id build_id;
	uint64_t inode;
	struct cursor
		segments; /* For each that holds code: u64 address in the guest, u64 size, u64 file offset. */
};

struct note *elf_note_encode(int32_t pid, uint64_t time_ns, const struct elf_note *elf);
/* It lends the note's bytes. False for a damaged payload. */
bool elf_note_decode(const struct note *note, struct elf_note *ret);
