/* A Linux guest process's executable maps, read while the guest runs and may be changing them. */
#pragma once

#include "guest/linux/reader.h"

struct code_area {
	uint64_t start, end, file_off;
	uint64_t file_gva; /* Its struct file, or 0. */
	bool is_vdso;
	uint64_t data_start, data_end; /* The writable maps of its file that follow it. */
};

/* Whether the struct mm_struct at @mm_gva is still in use, and is still the one whose context has the unique
 * @id. */
bool process_maps_are_live(struct linux_reader *reader, uint64_t mm_gva, uint64_t id);

/* Appends them to @areas, ascending. Fails if what was read is not consistent. */
bool process_maps_read(struct linux_reader *reader, uint64_t mm_gva, GArray *areas);

/* Fails if the process has ended, or a page is not there. Such a page reads as zeros. */
bool process_maps_read_memory(struct linux_reader *reader, uint64_t mm_gva, uint64_t id, uint64_t address,
			      uint8_t *buffer, size_t size);
