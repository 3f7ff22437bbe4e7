/* An x86-64 kernel's index of functions, from a list alone. */
#pragma once

#include "guest/arch/x86_64/kernel_unwinder.h"
#include "guest/linux/image.h"

static inline void fake_function_index_init(struct function_index *index, const struct kallsyms_list *list)
{
	struct linux_image image = { .findings = findings_fetch(NULL),
				     .state = TABLES_READ,
				     .kallsyms = *list };

	kallsyms_list_init(&image.module_symbols);
	x86_function_index_init(index, &image);
	kallsyms_list_deinit(&image.module_symbols);
	findings_destroy(image.findings);
}
