/*
 * What a JIT has had at each address, through time. Its file has no times of the host's, so all that is known
 * of an entry is that it was written between two looks at the file.
 */
#pragma once

#include "host/symbols/jit_formats.h"

struct jit_entry {
	uint64_t start, end;
	const char *name;
	uint64_t code_off; /* Of its code in a jitdump file, or 0. */
	uint32_t look;
	/* For the table's user. */
	bool is_refuted;
	uint64_t proved_ns, runtime_address;
};

struct jit_table;

struct jit_table *jit_table_create(void);
void jit_table_destroy(struct jit_table *table);
DEFINE_RELEASE(jit_table)

/* The entries that follow were written after @from_ns, and by @until_ns. */
void jit_table_begin(struct jit_table *table, uint64_t from_ns, uint64_t until_ns);
void jit_table_add(struct jit_table *table, const struct jit_function *function, uint64_t code_off);
/* The entries so far hold no longer: the file was written anew, or a part of it cannot be read. */
void jit_table_restart(struct jit_table *table);

/* NULL unless it is certain what was there at that time. It is valid until the next is added. */
struct jit_entry *jit_table_find(const struct jit_table *table, uint64_t address, uint64_t time_ns);
/* About how much memory it takes. */
size_t jit_table_size(const struct jit_table *table);
