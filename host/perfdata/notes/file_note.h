/* Notes 8 and 16: the sampled names of a host's file, or of a process's JIT code. See docs/format.md. */
#pragma once

#include "host/base/build_id.h"
#include "host/perfdata/notes/note.h"

struct file_note {
	bool is_jit;
	const char *path;
	struct build_id build_id;
	uint32_t major, minor;
	uint64_t inode, generation; /* For JIT code the generation is the pid. */
	uint64_t bias; /* From file offset to link-time address. */
	const char *unresolved_reason; /* Why the file's other addresses have no name. */
	const uint8_t *frame; /* From symtab_encode(). */
	size_t frame_size;
};

struct note *file_note_encode(const struct file_note *file);
/* False for a damaged payload. The strings and the frame point into @note. */
bool file_note_decode(const struct note *note, struct file_note *ret);
