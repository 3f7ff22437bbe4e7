/*
 * Finds an arm64 Linux kernel by its first vCPU's TTBR1_EL1, which leads to swapper_pg_dir in its image. The
 * table is its own anchor. See struct linux_arch.
 */
#pragma once

#include "guest/memory/paging.h"

enum {
	FARTHEST_TRAMPOLINE_TABLE = 2 /* In pages below the kernel's own. */
};

GArray *arm64_find_anchors(struct guest_ram *ram);
bool arm64_follow_anchor(struct guest_ram *ram, uint64_t anchor_gpa, struct page_root *ret);
uint64_t arm64_find_image(struct page_walker *space);

/* The kernel maps all RAM from its lowest address on, and all else from this one. */
uint64_t arm64_direct_map_end(struct paging_shape shape);
/* The first address from @gva on that is mapped, or 0. */
uint64_t arm64_next_mapped(struct page_walker *space, uint64_t gva);
