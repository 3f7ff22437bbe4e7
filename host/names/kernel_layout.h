/* Lays chosen symbols over the addresses that a kernel and its modules had during the recording. */
#pragma once

#include "host/arch/arch.h"
#include "host/names/kernel_choice.h"

struct kernel_layout;

struct kernel_hit {
	bool in_text; /* In the kernel proper. */
	const char *module; /* Or NULL. */
	const char *symbol; /* Or NULL. */
	uint64_t symbol_offset;
	size_t symbol_size; /* Of a function. */
	bool is_lock; /* In the scheduler's or the locks' own code. */
	struct binary *image; /* For source lines, or NULL. */
	uint64_t image_address;
};

/* Takes over the choice's problem, and borrows the rest. */
struct kernel_layout *kernel_layout_create(const struct machines *machines, struct kernel_choice choice);
void kernel_layout_destroy(struct kernel_layout *layout); /* Accepts NULL. */

/* The number of modules placed, plus the number that their symbols were chosen from. */
size_t kernel_layout_size(const struct kernel_layout *layout);

/* Whether the kernel had the module loaded. */
bool kernel_layout_has_module(const struct kernel_layout *layout, const char *name);

/* Whether @address is in the code of the kernel proper, by its symbols. */
bool kernel_layout_covers(const struct kernel_layout *layout, uint64_t address);
const struct kernel_choice *kernel_layout_choice(const struct kernel_layout *layout);
const struct arch *kernel_layout_arch(const struct kernel_layout *layout);
/* Stops using the symbols, and takes @problem over. */
void kernel_layout_refuse(struct kernel_layout *layout, char *problem);

struct kernel_hit kernel_layout_find(struct kernel_layout *layout, uint64_t address);

/* kernel_layout_find() for a variable. Modules' variables get no name. */
struct kernel_hit kernel_layout_find_data(struct kernel_layout *layout, uint64_t address);
/* Maps a CPU's alias of the entry trampoline to the trampoline itself. Other addresses stay as they are. */
uint64_t kernel_layout_unalias(const struct kernel_layout *layout, uint64_t address);

/* Where machine code comes from. A kernel's is looked for in this order. */
enum code_origin {
	CODE_NONE,
	CODE_SAVED, /* In the recording. */
	CODE_KCORE, /* The recorded kernel, and the module, still run at the same addresses. */
	CODE_IMAGE, /* As it was built, without what the kernel has patched since. */
	CODE_FILE, /* A program's. */
};

/* Returns how many bytes of code it found. */
size_t kernel_layout_read(struct kernel_layout *layout, uint64_t address, uint8_t *buffer, size_t size,
			  enum code_origin *ret_origin);

/* Why the kernel has no symbols, or NULL if it has. */
const char *kernel_layout_problem(const struct kernel_layout *layout);
/* The lowest address of the kernel proper, or 0 if it is not known. */
uint64_t kernel_layout_start(const struct kernel_layout *layout);

/* The symbols in use, at the recorded addresses; NULL if there are none, or the recording has them. */
struct kernel_symbols *kernel_layout_export(struct kernel_layout *layout);
