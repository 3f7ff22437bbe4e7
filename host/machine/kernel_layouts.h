/* The layout of each kernel in a recording,
 * made when it is first asked for and checked against the samples. */
#pragma once

#include "host/machine/kernel_layout.h"
#include "host/machine/sites.h"

struct kernel_layouts;

/* Once all records are in. Borrows both. */
struct kernel_layouts *kernel_layouts_create(const struct sites *sites, const struct symbol_sources *sources);
void kernel_layouts_destroy(struct kernel_layouts *layouts);

struct kernel_layout *kernel_layouts_get(struct kernel_layouts *layouts, const struct kernel *kernel);
/* NULL if it has not been asked for. */
struct kernel_layout *kernel_layouts_peek(const struct kernel_layouts *layouts, const struct kernel *kernel);

/* Whether any of the kernel's sites is in the upper half of a 64-bit address space. */
bool kernel_layouts_has_high_site(const struct kernel_layouts *layouts, const struct kernel *kernel);
struct binary_places kernel_layouts_places(struct kernel_layouts *layouts, const struct machine *machine);
