/* Decides whose symbols may name a kernel's addresses, and loads them. It owns what it loads. */
#pragma once

#include "host/machine/machines.h"
#include "host/names/sources.h"

struct kernel_choice {
	const struct kernel *maps; /* The kernel whose map records apply: its own, or the default guest's. */
	const struct kernel_symbols *text, *modules; /* Either may be NULL. */
	bool ignores_modules; /* Not even the recorded modules are laid out. */
	bool is_fallback; /* @text is the default guest's, and nothing that was recorded ties it to this one.
			   */
	uint64_t slide; /* How far the recorded kernel lay from where @text has it. */
	const char *release; /* Or NULL. */
	struct search_path search_path; /* Where the machine's files are. */
	char *problem; /* Why there is no @text, and what would help. The caller frees it. */
};

struct kernel_chooser;

struct kernel_chooser *kernel_chooser_create(const struct machines *machines,
					     const struct symbol_sources *sources);
void kernel_chooser_destroy(struct kernel_chooser *chooser);

/* @addresses are the distinct uint64_t addresses that were sampled in the area of the kernel's image. */
struct kernel_choice kernel_choose(struct kernel_chooser *chooser, const struct kernel *kernel,
				   const GArray *addresses);

/* Where the files of @machine are. */
struct search_path kernel_chooser_search_path(struct kernel_chooser *chooser, const struct machine *machine);
