/* The names of one kernel and its modules, at the addresses of the boot or the image that they came from. */
#pragma once

#include "host/base/build_id.h"
#include "host/symbols/binary.h"
#include "host/symbols/symtab.h"

/* A stretch of kernel code. It owns its name and a share of its symbols, which may be NULL. */
struct code_region {
	char *name; /* A module's, with '_' for '-'. */
	uint64_t start, size;
	bool start_is_base; /* @start is where the module was loaded, not merely its first symbol. */
	struct build_id build_id;
	struct symtab *symbols;
	uint64_t origin; /* The address in @symbols that @start stands for. */
};

/* Places in a kernel's code that have a meaning. Their order is stored in recordings. */
enum well_known_symbol {
	SCHED_START,
	SCHED_END,
	LOCK_START,
	LOCK_END,
	ENTRY_TRAMPOLINE,
	WELL_KNOWN_SYMBOLS,
};

/* The symbol at each. */
extern const char *const well_known_names[WELL_KNOWN_SYMBOLS];

/* The lines of a list that were skipped, such as a shell's prompt. */
struct stray_lines {
	size_t count, first;
};

struct kernel_symbols {
	char *source; /* Where they came from, for messages. */
	char *release; /* Or NULL. */
	struct code_region text; /* Of size 0 if only modules are known. Init code may lie beyond it. */
	uint64_t text_address, stext_address; /* The anchors _text and _stext, or 0. */
	uint64_t etext_address, edata_address; /* _etext and _edata, or 0. Recordings do not store them. */
	uint64_t well_known[WELL_KNOWN_SYMBOLS]; /* From the start of the text; 0 for one that is missing. */
	/* Of the kernel proper, from the start of the text. NULL if there are none. */
	struct symtab *variables;
	GArray *modules; /* struct code_region */
	struct binary *image; /* Owned; NULL unless they came from an image. */
	uint64_t image_start; /* The link-time address of the start of the text, in the image. */
	bool is_unrelocated; /* The addresses are the image's own, not those of any boot. */
	struct stray_lines strays; /* Of the list that was read last. */
};

struct kernel_symbols *kernel_symbols_create(const char *source);
void kernel_symbols_destroy(struct kernel_symbols *kernel); /* Accepts NULL. */
DEFINE_RELEASE(kernel_symbols)

static inline struct code_region *kernel_symbols_module(const struct kernel_symbols *kernel, size_t index)
{
	return &g_array_index(kernel->modules, struct code_region, index);
}

/* Valid until the next add. */
struct code_region *kernel_symbols_add_module(struct kernel_symbols *kernel, const char *name);
/* The module @name whose base is known, or NULL. */
struct code_region *kernel_symbols_find_module(const struct kernel_symbols *kernel, const char *name);

/* Holds each of its tables once, among all kernels that use @pool. */
void kernel_symbols_pool_tables(struct kernel_symbols *kernel, GHashTable *pool);

/* The address of the anchor "_text" or "_stext", or 0. */
uint64_t kernel_symbols_anchor(const struct kernel_symbols *kernel, const char *name);

/* How far @moved lies from @kernel, if they have an anchor in common. */
bool kernel_symbols_slide(const struct kernel_symbols *moved, const struct kernel_symbols *kernel,
			  uint64_t *ret);

/* Whether the recorder read them from the running guest, by its memory or its agent. */
static inline bool kernel_symbols_are_live(const struct kernel_symbols *kernel)
{
	return g_str_has_prefix(kernel->source, "memory:") || g_str_has_prefix(kernel->source, "agent:");
}

/* kallsyms lists the code that a kernel generates as if these modules held it. */
static inline bool module_is_generated(const char *name)
{
	return g_str_equal(name, "bpf") || g_str_has_prefix(name, "__builtin__");
}

/* The name in "[name]", "name" or "/path/name.ko.xz", with '_' for '-'. The caller frees it. */
char *module_name_from(const char *spelling);
