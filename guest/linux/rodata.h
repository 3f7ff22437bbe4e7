/* Finds by their shape what kallsyms lists only with CONFIG_KALLSYMS_ALL. */
#pragma once

#include "guest/linux/image.h"

/* Adds the variables that the kernel exports to modules, and the edges of its BTF and of its build id's note.
 */
void rodata_add_variables(struct linux_image *image, struct stack_segment rodata);
/* BTF has the offsets of per-CPU variables, and one that is exported shows from where they count. Or 0. */
uint64_t rodata_find_per_cpu(struct linux_image *image, const char *name);
/* For a variable that was found in yet another way. 0 is none. */
void rodata_add_variable(struct linux_image *image, const char *name, uint64_t gva);
