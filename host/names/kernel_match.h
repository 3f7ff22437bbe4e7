/* Checks a kernel's symbols against what a recording's maps and notes say of the kernel that ran. */
#pragma once

#include "host/machine/machines.h"

/* How far the kernel that @maps describes lay from where @symbols have it, if an anchor tells. */
bool kernel_find_slide(const struct kernel *maps, const struct kernel_symbols *symbols, uint64_t *ret);

/* Why @symbols are another kernel's, and what would help; or NULL. The caller frees it. */
char *kernel_find_contradiction(const struct kernel *maps, const struct kernel_symbols *symbols);
