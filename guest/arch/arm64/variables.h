/* Finds the variables of an arm64 kernel that has no CONFIG_KALLSYMS_ALL, such as Debian 12's. See struct
 * linux_arch. */
#pragma once

#include "guest/linux/image.h"

void arm64_recover_variables(struct page_walker *space, struct linux_image *image,
			     struct stack_segment rodata);
