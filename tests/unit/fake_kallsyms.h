/* A kernel's compressed symbol tables, in each of their layouts. */
#pragma once

#include "host/base/bytes.h"

#include <stdbool.h>

#define COMMON_TOKEN "function_"

struct kallsyms_layout {
	size_t marker_size, alignment;
	bool offsets_last, order_after_markers, per_cpu, from_place;
};

struct fake_symbol {
	uint64_t address;
	const char *name; /* Behind its type letter. */
};

struct fake_kallsyms {
	struct kallsyms_layout layout;
	uint64_t base, address; /* Of the kernel, and of the first byte of the output. */
	const struct fake_symbol *symbols; /* Ascending. */
	uint32_t count;
};

static inline void pad_table(GByteArray *out, const struct fake_kallsyms *tables)
{
	while (out->len % tables->layout.alignment)
		bytes_put_u8(out, 0);
}

static inline void put_offsets(GByteArray *out, const struct fake_kallsyms *tables)
{
	for (uint32_t i = 0; i < tables->count; i++) {
		uint64_t address = tables->symbols[i].address;
		if (tables->layout.from_place)
			address -= tables->address + out->len;
		else if (!tables->layout.per_cpu)
			address -= tables->base;
		else if (address >= tables->base)
			address = tables->base - 1 - address;
		bytes_put_u32(out, (uint32_t)address);
	}
	pad_table(out, tables);
	if (!tables->layout.from_place)
		bytes_put_u64(out, tables->base);
}

/* Token 1 is the common one, and every other stands for its own character. */
static inline void put_names_and_markers(GByteArray *out, const struct fake_kallsyms *tables)
{
	g_autoptr(GByteArray) markers = g_byte_array_new();
	uint64_t start = out->len;

	for (uint32_t i = 0; i < tables->count; i++) {
		const char *name = tables->symbols[i].name;
		bool is_common = g_str_has_prefix(name + 1, COMMON_TOKEN);
		const char *rest = name + 1 + (is_common ? strlen(COMMON_TOKEN) : 0);
		if (i % 256 == 0)
			bytes_put(markers, &(uint64_t){ out->len - start }, tables->layout.marker_size);
		bytes_put_varint(out, 1 + is_common + strlen(rest));
		bytes_put(out, (char[]){ *name, 1 }, 1 + is_common);
		bytes_put(out, rest, strlen(rest));
	}
	pad_table(out, tables);
	bytes_put(out, markers->data, markers->len);
	pad_table(out, tables);
}

static inline void put_tokens(GByteArray *out, const struct fake_kallsyms *tables)
{
	uint16_t index[256];
	size_t start = out->len;

	for (int token = 0; token < 256; token++) {
		index[token] = (uint16_t)(out->len - start);
		bytes_put_string(out, token == 1 ? COMMON_TOKEN : (char[]){ (char)token, 0 });
	}
	pad_table(out, tables);
	bytes_put(out, index, sizeof(index));
}

static inline void fake_kallsyms_put(GByteArray *out, const struct fake_kallsyms *tables)
{
	g_autoptr(GRand) noise = g_rand_new_with_seed(7);

	pad_table(out, tables);
	if (!tables->layout.offsets_last)
		put_offsets(out, tables);
	bytes_put_u32(out, tables->count);
	pad_table(out, tables);
	put_names_and_markers(out, tables);
	for (uint32_t i = 0; tables->layout.order_after_markers && i < 3 * tables->count; i++)
		bytes_put_u8(out, (uint8_t)g_rand_int(noise));
	pad_table(out, tables);
	put_tokens(out, tables);
	if (tables->layout.offsets_last)
		put_offsets(out, tables);
}
