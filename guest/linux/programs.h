/* The BPF programs and trampolines in a guest's kernel, from the list that its kallsyms is made from. */
#pragma once

#include "guest/linux/image.h"
#include "host/machine/ksymbols.h"

struct program_list {
	uint64_t head_gva; /* 0 if the kernel has no such list, or does not describe it. */
	uint64_t top_table_gpa; /* Its entries lie outside the image, so they are read through this. */
	unsigned levels;
	uint32_t link, start, end, name; /* Offsets in an entry. */
};

struct program_list program_list_find(const struct linux_image *image, struct kernel_space *space);

/* An array of struct guest_program. NULL if there is no list, or it does not hang together just now. */
GArray *program_list_read(const struct program_list *list, struct guest_ram *ram);
