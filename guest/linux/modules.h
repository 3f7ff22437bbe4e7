/* A Linux guest's list of modules and their symbols, read by the layouts in its own BTF. */
#pragma once

#include "guest/linux/types.h"
#include "guest/memory/kernel_space.h"

/* Offsets in bytes. */
struct module_layout {
	uint32_t size, list, name, state, kallsyms;
	uint32_t areas, area_count, area_stride, area_base,
		area_size; /* Its memory; the first area holds the code. */
	uint32_t kallsyms_size, symtab, symbol_count, strtab, typetab;
};

struct error *module_layout_from_types(const struct btf *types, struct module_layout *ret);

/*
 * Appends the lines of /proc/modules to @list and, unless it is NULL, those of /proc/kallsyms to @symbols.
 * After a failure they hold the modules that came before it.
 */
struct error *modules_read(struct kernel_space *space, const struct module_layout *layout, uint64_t head_gva,
			   GString *list, GString *symbols);
