/* Where a kernel's functions start and end, without their names. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct linux_image;

enum function_kind {
	FUNCTION_PLAIN,
	FUNCTION_COLD, /* The rarely run part of another, which jumps into the middle of it. */
	FUNCTION_THUNK, /* A retpoline or a static call's trampoline: the code does not show its target. */
	FUNCTION_SWITCH, /* It starts on the stack of a task that is not yet the current one. */
	FUNCTION_ENTRY, /* Of a system call, before anything of the program's is saved. */
	FUNCTION_EXIT, /* To a program, whose registers are being restored. */
	FUNCTION_VECTOR, /* It enters or leaves an exception's handler, and nothing has called it. */
};

struct kernel_function {
	uint64_t start, end;
	enum function_kind kind;
};

struct function_index {
	GArray *starts;
	uint64_t base;
};

typedef enum function_kind function_classifier(const char *name);

/* Takes the functions of the kernel and its modules within 4 GiB from @base. */
void function_index_init(struct function_index *index, struct linux_image *image, uint64_t base,
			 function_classifier *kind_of);
void function_index_deinit(struct function_index *index);

bool function_index_find(const struct function_index *index, uint64_t address, struct kernel_function *ret);
