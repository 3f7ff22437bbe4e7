#include "host/symbols/symtab.h"

#include "host/base/bytes.h"
#include "host/base/cursor.h"

#include <zstd.h>

enum {
	MAX_NESTING = 8, /* How far back to look for a symbol that encloses those after it. */
	MAX_ENCODED_SIZE = 256 << 20,
	MAX_RATIO = 1000, /* Real names shrink 3 to 30 times. */
	RATIO_GRACE = 64 << 10,
	MAX_DECODED_SYMBOLS = 4000000,
	COMPRESSION_LEVEL = 1,
};

struct symbol {
	uint64_t start;
	uint32_t size, name_offset;
};

struct symtab {
	GArray *symbols;
	GString *names;
	GBytes *frame; /* Or NULL. */
};

struct symtab *symtab_create(void)
{
	struct symtab *table = g_atomic_rc_box_new(struct symtab);
	*table = (struct symtab){ g_array_new(FALSE, FALSE, sizeof(struct symbol)), g_string_new(NULL) };
	return table;
}

struct symtab *symtab_share(struct symtab *table)
{
	return g_atomic_rc_box_acquire(table);
}

static void symtab_clear(void *pointer)
{
	struct symtab *table = pointer;
	g_array_unref(table->symbols);
	g_bytes_unref(table->frame);
	g_string_free(table->names, TRUE);
}

void symtab_destroy(struct symtab *table)
{
	if (table)
		g_atomic_rc_box_release_full(table, symtab_clear);
}

void symtab_append(struct symtab *table, uint64_t start, uint64_t end, const char *name)
{
	if (end <= start || table->names->len > INT32_MAX)
		return;
	struct symbol symbol = { start, (uint32_t)MIN(end - start, UINT32_MAX), (uint32_t)table->names->len };
	g_array_append_val(table->symbols, symbol);
	g_string_append_len(table->names, name, (gssize)strlen(name) + 1);
}

size_t symtab_count(const struct symtab *table)
{
	return table ? table->symbols->len : 0;
}

static const struct symbol *symbol_at(const struct symtab *table, size_t index)
{
	return &g_array_index(table->symbols, struct symbol, index);
}

static guint table_hash(const void *pointer)
{
	const struct symtab *table = pointer;

	return table->symbols->len * 31 + (guint)table->names->len;
}

static gboolean tables_equal(const void *left, const void *right)
{
	const struct symtab *a = left, *b = right;

	return symtab_count(a) == symtab_count(b) && a->names->len == b->names->len &&
	       !memcmp(symbol_at(a, 0), symbol_at(b, 0), symtab_count(a) * sizeof(struct symbol)) &&
	       !memcmp(a->names->str, b->names->str, a->names->len);
}

GHashTable *symtab_pool_create(void)
{
	return g_hash_table_new_full(table_hash, tables_equal, (GDestroyNotify)symtab_destroy, NULL);
}

void symtab_pool_exchange(GHashTable *pool, struct symtab **table)
{
	if (!symtab_count(*table))
		return;
	struct symtab *equal = g_hash_table_lookup(pool, *table);
	if (equal) {
		symtab_destroy(*table);
		*table = symtab_share(equal);
	} else {
		g_hash_table_add(pool, symtab_share(*table));
	}
}

static const struct symbol *find_symbol(const struct symtab *table, uint64_t address, struct leeway *leeway)
{
	size_t after = 0;

	/* It has no branch that depends on the address, since half of those would be mispredicted. */
	for (size_t left = symtab_count(table); left; left /= 2)
		after += (left - left / 2) & -(size_t)(symbol_at(table, after + left / 2)->start <= address);
	leeway_narrow(leeway, address, after ? symbol_at(table, after - 1)->start : 0,
		      after < symtab_count(table) ? symbol_at(table, after)->start - 1 : UINT64_MAX);
	for (size_t back = 1; back <= MIN(after, MAX_NESTING); back++) {
		const struct symbol *symbol = symbol_at(table, after - back);
		if (address - symbol->start < symbol->size) {
			leeway_narrow(leeway, address, symbol->start, symbol->start + symbol->size - 1);
			return symbol;
		}
		leeway_narrow(leeway, address, symbol->start + symbol->size, UINT64_MAX);
	}
	return NULL;
}

const char *symtab_find_around(const struct symtab *table, uint64_t address, uint64_t *ret_start,
			       struct leeway *leeway)
{
	const struct symbol *symbol = find_symbol(table, address, leeway);

	if (!symbol)
		return NULL;
	*ret_start = symbol->start;
	return table->names->str + symbol->name_offset;
}

const char *symtab_find(const struct symtab *table, uint64_t address, uint64_t *ret_start)
{
	return symtab_find_around(table, address, ret_start, &(struct leeway){ 0 });
}

size_t symtab_size_at(const struct symtab *table, uint64_t address)
{
	const struct symbol *symbol = find_symbol(table, address, &(struct leeway){ 0 });

	return symbol ? symbol->size : 0;
}

uint64_t symtab_end(const struct symtab *table)
{
	uint64_t end = 0;

	for (size_t count = symtab_count(table), back = 1; back <= MIN(count, MAX_NESTING); back++)
		end = MAX(end, symbol_at(table, count - back)->start + symbol_at(table, count - back)->size);
	return end;
}

void symtab_set_frame(struct symtab *table, GBytes *frame)
{
	g_bytes_unref(table->frame);
	table->frame = g_bytes_ref(frame);
}

bool symtab_has_frame(const struct symtab *table)
{
	return table && table->frame;
}

GBytes *symtab_encode(const struct symtab *table, uint64_t origin)
{
	if (symtab_has_frame(table) && !origin)
		return g_bytes_ref(table->frame);
	g_autoptr(GByteArray) plain = g_byte_array_new();

	for (size_t i = 0; i < symtab_count(table); i++) {
		const struct symbol *symbol = symbol_at(table, i);
		if (symbol->start < origin)
			continue;
		bytes_put_varint(plain, symbol->start - origin);
		bytes_put_varint(plain, symbol->size);
		bytes_put_string(plain, table->names->str + symbol->name_offset);
		origin = symbol->start;
	}
	size_t capacity = ZSTD_compressBound(plain->len);
	void *packed = g_malloc(capacity);
	size_t size = ZSTD_compress(packed, capacity, plain->data, plain->len, COMPRESSION_LEVEL);
	if (ZSTD_isError(size))
		g_error("zstd: %s", ZSTD_getErrorName(size));
	return g_bytes_new_take(packed, size);
}

struct error *symtab_decode(const void *data, size_t size, struct symtab **ret)
{
	unsigned long long plain_size = ZSTD_getFrameContentSize(data, size);

	if (plain_size > MAX_ENCODED_SIZE)
		return error_new("a symbol table is damaged, or larger than the limit of %d MiB",
				 MAX_ENCODED_SIZE >> 20);
	if (plain_size > RATIO_GRACE + (uint64_t)size * MAX_RATIO)
		return error_new("a symbol table grows more than the limit of %d times", MAX_RATIO);
	g_autofree void *plain = g_malloc(plain_size);
	if (ZSTD_decompress(plain, plain_size, data, size) != plain_size)
		return error_new("a symbol table does not decompress");

	SCOPED(symtab_release) struct symtab *table = symtab_create();
	struct cursor cur = cursor_make(plain, plain_size, false);
	for (uint64_t start = 0; cursor_left(&cur);) {
		bool wrapped = __builtin_add_overflow(start, cursor_varint(&cur), &start);
		uint64_t end = start + cursor_varint(&cur);
		symtab_append(table, start, end, cursor_string(&cur));
		if (cur.overrun || wrapped)
			return error_new("a symbol table is damaged");
		if (symtab_count(table) > MAX_DECODED_SYMBOLS)
			return error_new("a symbol table has more than the limit of %d symbols",
					 MAX_DECODED_SYMBOLS);
	}
	*ret = TAKE(table);
	return NULL;
}
