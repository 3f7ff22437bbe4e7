/* The identity that a linker gives a file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	BUILD_ID_MAX = 20
};

struct build_id {
	uint8_t bytes[BUILD_ID_MAX]; /* Zeros beyond @size. */
	uint8_t size; /* 0 where it is not known. */
};

/* Longer ids are cut, as the kernel and perf cut them. All zeros are no id. */
struct build_id build_id_make(const void *bytes, size_t size);
/* The id in a run of ELF notes, such as /sys/kernel/notes. */
struct build_id build_id_from_notes(const void *notes, size_t size);

/* Both are known, and the same. Old recordings pad short ids with zeros, so sizes are not compared. */
bool build_id_matches(const struct build_id *a, const struct build_id *b);
/* Both are known, and they differ. */
bool build_id_contradicts(const struct build_id *a, const struct build_id *b);

struct build_id_text {
	char hex[2 * BUILD_ID_MAX + 1];
};

struct build_id_text build_id_format(const struct build_id *id);

enum {
	BUILD_ID_NOTE_SIZE = 36
};

/* The offset of its own note in a little-endian kernel's image, or 0. */
size_t build_id_find_kernel_note(const uint8_t *bytes, size_t size);
