/* The BPF programs and trampolines in a guest's kernel, from the list bpf_kallsyms. */
#pragma once

#include "guest/linux/survey.h"
#include "host/machine/ksymbols.h"

struct program_list {
	uint64_t head_gva; /* 0 if the kernel has no such list, or does not describe it. */
	struct page_root top_table; /* The entries lie outside the image. */
	uint32_t lnode, start, end, name; /* Offsets in struct bpf_ksym. */
};

struct program_list program_list_find(const struct kernel_survey *survey);

/* An array of struct guest_program. NULL if the list is not consistent just now. */
GArray *program_list_read(const struct program_list *list, const struct page_walker *image_space);
