/*
 * Notes 1 and 14, which complete the file's header: a feature, and which events are auxiliary. docs/format.md
 * has the layouts. Whoever receives a note owns it. A *_decode() returns false for a damaged payload.
 */
#pragma once

#include "host/perfdata/notes/note.h"

struct feature_note {
	uint64_t feature; /* perf's HEADER_ number. */
	struct cursor content; /* Points into the note. */
};

struct note *feature_note_encode(unsigned feature, const GByteArray *content);
bool feature_note_decode(const struct note *note, struct feature_note *ret);

/* The events from index @first on were added for --exits. */
struct note *auxiliary_note_encode(uint32_t first);
bool auxiliary_note_decode(const struct note *note, uint32_t *ret_first);
