/* Where a kernel's functions start and end, without their names. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum function_kind {
	FUNCTION_PLAIN,
	FUNCTION_COLD, /* The rarely run part of another, which jumps into the middle of it. */
	FUNCTION_RELAY, /* It jumps on to an address that the code does not show. */
	FUNCTION_SWITCH, /* It starts on the stack of a task that is not yet the current one. */
};

struct kernel_function {
	uint64_t start, end;
	enum function_kind kind;
};

struct function_index {
	GArray *starts;
};

/* From the lines of /proc/kallsyms. */
void function_index_init(struct function_index *index, const char *kallsyms);
void function_index_deinit(struct function_index *index);

bool function_index_find(const struct function_index *index, uint64_t address, struct kernel_function *ret);
