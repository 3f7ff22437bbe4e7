/* Names of address ranges. It is filled, and then only read. Guests with one kernel share one table. */
#pragma once

#include "host/base/error.h"
#include "host/symbols/leeway.h"

#include <stdbool.h>
#include <stdint.h>

struct symtab;

struct symtab *symtab_create(void);
struct symtab *symtab_share(struct symtab *table);
void symtab_destroy(struct symtab *table); /* Drops one reference. Accepts NULL. */
DEFINE_RELEASE(symtab)

/* A set of distinct tables. */
GHashTable *symtab_pool_create(void);
/* Replaces the reference *@table, which may be NULL, with one to an equal table in @pool. */
void symtab_pool_exchange(GHashTable *pool, struct symtab **table);

/* Copies @name. Starts must not decrease; a symbol may lie inside the one before it. */
void symtab_append(struct symtab *table, uint64_t start, uint64_t end, const char *name);

size_t symtab_count(const struct symtab *table);

/* The name that covers @address, or NULL. Accepts a NULL table. */
const char *symtab_find(const struct symtab *table, uint64_t address, uint64_t *ret_start);
/* The same, and narrows @leeway, whether it finds a name or not. */
const char *symtab_find_around(const struct symtab *table, uint64_t address, uint64_t *ret_start,
			       struct leeway *leeway);
/* The size of that symbol, or 0. */
size_t symtab_size_at(const struct symtab *table, uint64_t address);

/* Where the last symbol ends, or 0. */
uint64_t symtab_end(const struct symtab *table);

/* The form that recordings store, with addresses counted from @origin. See docs/format.md. */
GBytes *symtab_encode(const struct symtab *table, uint64_t origin);
/* Gives what that returns for the origin 0. A table that is only to be encoded then needs no symbols. */
void symtab_set_frame(struct symtab *table, GBytes *frame);
bool symtab_has_frame(const struct symtab *table);
struct error *symtab_decode(const void *data, size_t size, struct symtab **ret);
