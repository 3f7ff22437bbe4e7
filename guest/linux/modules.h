/* A Linux guest's list of modules and their symbols, read by the layouts in its own BTF. */
#pragma once

#include "guest/linux/object_copy.h"
#include "guest/linux/types.h"
#include "host/symbols/kernel/kallsyms_list.h"

enum {
	MAX_GUEST_MODULES = 4096,
	MODULE_NAME_SIZE = 56,
};

/* Sizes and offsets in bytes. */
struct module_layout {
	uint32_t size, list, name, state, kallsyms; /* struct module */
	/* module.mem[], whose first element holds the code. Before Linux 6.4, module.core_layout alone. */
	uint32_t mem, mem_count, mem_stride, mem_base, mem_size;
	uint32_t kallsyms_size, symtab, num_symtab, strtab, typetab; /* struct mod_kallsyms */
};

struct linux_module {
	char name[MODULE_NAME_SIZE + 1];
	uint64_t base, size;
};

struct error *module_layout_from_types(struct linux_types *types, struct module_layout *ret);

/*
 * Appends a struct linux_module for each to @modules and, unless it is NULL, their symbols to @symbols. After
 * a failure both hold the modules that came before it.
 */
struct error *modules_read(struct page_walker *space, const struct module_layout *layout, uint64_t head_gva,
			   GArray *modules, struct kallsyms_list *symbols);

/* Whether the first of @modules are those of @prefix. */
bool modules_start_with(const GArray *modules, const GArray *prefix);
/* As the text of /proc/modules. */
GString *modules_format(const GArray *modules);
