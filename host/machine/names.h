/*
 * Names sites, once all records are in. Each site is worked out once, and a file is opened only when a site
 * in it is asked for. All texts are printable, live as long as the names do, and are equal only if their
 * pointers are.
 */
#pragma once

#include "host/machine/sites.h"
#include "host/machine/sources.h"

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
	uint64_t offset; /* Into the symbol; without one, the address to show. */
	bool is_mark; /* It is no code, and @symbol says what it stands for. */
	const char *gap; /* Why there is no symbol, and what would give one. */
	struct binary *binary; /* The file that was opened for it, or NULL. */
	uint64_t binary_address;
};

struct kernel_layout;
struct names;

/* Borrows both arguments. */
struct names *names_create(const struct sites *sites, const struct symbol_sources *sources);
void names_destroy(struct names *names);
/* After more records: replaces @old, and keeps the files that it has opened. */
struct names *names_renew(struct names *old);

const struct frame *names_frame(struct names *names, uint32_t site_id);
/* The function, or "0x" and the address. */
const char *names_symbol(struct names *names, uint32_t site);
/* "file:line", or "??:0". */
const char *names_source_line(struct names *names, uint32_t site);

/* What a kernel's addresses were named with, or NULL if none has been asked for. */
struct kernel_layout *names_kernel_layout(const struct names *names, uint32_t kernel);

/* Any other text, in the same pool. */
const char *names_format(struct names *names, const char *format, ...) G_GNUC_PRINTF(2, 3);

const char *mode_name(enum mode mode);
