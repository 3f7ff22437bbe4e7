/*
 * Against Indirect Target Selection, Linux turns branches through a register into direct ones, to thunks that
 * it makes in pages of their own. Those have no symbols.
 */
#pragma once

#include "guest/memory/paging.h"

enum {
	ITS_THUNK_SIZE = 4, /* At most. */
};

bool is_its_thunk(const uint8_t code[ITS_THUNK_SIZE]);
/* NULL unless the page at @gva is one of them. */
const char *its_name_thunk_page(struct page_walker *space, uint64_t gva);
