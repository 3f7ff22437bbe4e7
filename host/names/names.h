/*
 * Names locations, once all records are in. Each location is worked out once, and a file is opened only when
 * a location in it is asked for. All texts are printable, live as long as the names do, and are equal only if
 * their pointers are.
 */
#pragma once

#include "host/machine/locations.h"
#include "host/names/dso_files.h"
#include "host/names/layout_cache.h"
#include "host/names/sources.h"

enum mode {
	MODE_GUEST_KERNEL,
	MODE_GUEST_USER,
	MODE_HOST_KERNEL,
	MODE_HOST_USER,
	MODE_COUNT,
};

struct frame {
	const struct machine *machine;
	enum mode mode;
	const char *dso, *path; /* The file's short and full name. */
	const char *symbol; /* NULL where there is none. */
	const char *inlined_into; /* The symbol whose code an inlined function is part of, or NULL. */
	uint64_t offset; /* Into the symbol; without one, the address to show. */
	uint64_t unnamed_start; /* With no symbol, where the unwind tables say that its function starts. Or 0.
				 */
	struct leeway leeway; /* In its file, within which a location has the same function. Or zeros. */
	bool is_mark; /* The frame is a marker such as [cut], which @symbol spells. */
	bool is_inlined, has_inlined_callee;
	bool is_lock; /* In a kernel's scheduler or locks. */
	bool is_in_dso; /* The name was looked up in the location's own file or JIT map. */
	const char *unresolved_reason; /* Why there is no symbol, and what would give one. */
	struct binary *binary; /* The file that was opened for it, or NULL. */
	uint64_t binary_address;
	struct source_line caller_line; /* Of the call, if it has an inlined callee. */
	const char *line; /* NULL until names_source_line() has been asked. */
};

struct names;

/* Borrows its arguments. Locations may still be added, in the kernels that are known. */
struct names *names_create(const struct locations *locations, struct dso_files *files,
			   const struct symbol_sources *sources);
void names_destroy(struct names *names);

const struct frame *names_frame(struct names *names, uint32_t location_id);
/* The function, or "0x" and its start or else the address. */
const char *names_symbol(struct names *names, uint32_t location);
/* The function, or its [file]: in a flame graph each unnamed address would be a tower of its own. */
const char *names_function(struct names *names, uint32_t location);
/* With the file's whole path, which need not be printable. */
struct source_line names_source(struct names *names, uint32_t location);
/* "file:line", or "??:0". */
const char *names_source_line(struct names *names, uint32_t location);

/* How many functions are inlined at a location of level 0. */
unsigned names_inline_depth(struct names *names, uint32_t location);

/* The machine code from a location on, as it was at that time. Returns how many bytes are known. */
size_t names_read_code(struct names *names, uint32_t location, uint64_t time_ns, uint8_t *buffer,
		       size_t size);

struct layout_cache *names_kernels(const struct names *names);

/* The printable form of a name in a symbol table or in DWARF. NULL stays NULL. */
const char *names_demangle(struct names *names, const char *symbol);
/* The file of a dso, opened from where its machine keeps it. */
const struct dso_file *names_open_dso(struct names *names, uint32_t id);

/* Formats a text into the same pool as the names. */
const char *names_format(struct names *names, const char *format, ...) G_GNUC_PRINTF(2, 3);

const char *mode_name(enum mode mode);
