/* Turns kallsyms entries, which have no sizes, into the symbol tables of a kernel and its modules. */
#pragma once

#include "host/symbols/kernel/kallsyms_list.h"
#include "host/symbols/kernel/kernel_symbols.h"

enum {
	MAX_LISTED_MODULES = 16384
};

/* A module as /proc/modules lists it, without symbols. */
void kallsyms_add_module(struct kernel_symbols *kernel, const char *name, uint64_t base, uint64_t size);

/*
 * @entries holds struct kallsyms_entry in any order. No symbol reaches past an address in @cuts, which is
 * sorted here, and may be NULL. The modules that @kernel already has tell where their symbols count from.
 */
struct error *kallsyms_build(const GArray *entries, GArray *cuts, struct kernel_symbols *kernel);
