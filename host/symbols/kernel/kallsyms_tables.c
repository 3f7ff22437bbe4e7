#include "host/symbols/kernel/kallsyms_tables.h"

#include "host/arch/address.h"
#include "host/base/cursor.h"

/*
 * The tables, each aligned to 8 bytes (to 4 from Linux 7.0):
 *
 *   up to 6.3   offsets  base  count  names  markers  [order]  tokens  token index
 *   from 6.4                   count  names  markers           tokens  token index  offsets  [base]  order
 *
 * A name is a length and that many token numbers, and expands to its type letter and its text. A marker is
 * the place of every 256th name: 8 bytes wide up to 4.19, then 4. What an offset means is in enum encoding.
 */
enum {
	TOKENS = 256,
	NAMES_PER_MARKER = 256,
	MAX_NAME = 512,
	MAX_SYMBOLS = 2 << 20,
	MAX_ATTEMPTS = 16, /* For each step of the search, so that planted lookalikes cost little. */
	ORDER_ENTRY_SIZE = 4,
};

enum encoding {
	BELOW_BASE_IF_NEGATIVE, /* Up to 6.14 on x86-64; other offsets are per-CPU addresses. */
	ABOVE_BASE,
	FROM_ITS_PLACE, /* From 7.0. */
};

struct tables {
	struct cursor all;
	uint64_t address;
	const char *tokens[TOKENS];
	size_t tokens_at, index_end, markers_at, marker_size, names_at, count_at;
	uint32_t count;
};

struct addressing {
	enum encoding encoding;
	size_t offsets_at;
	uint64_t base;
};

static struct cursor at(const struct tables *tables, size_t position)
{
	struct cursor cur = tables->all;

	cursor_take(&cur, position);
	cur.pos = cur.overrun ? cur.size : cur.pos;
	return cur;
}

static uint64_t number_at(const struct tables *tables, size_t position, size_t size)
{
	struct cursor cur = at(tables, position);
	return size == 8 ? cursor_u64(&cur) : cursor_u32(&cur);
}

static size_t align(size_t position, size_t alignment)
{
	return (position + alignment - 1) / alignment * alignment;
}

/* A character that occurs in any name is its own token, so the ten digits stand in a row at @digits_at. */
static bool read_tokens(struct tables *tables, size_t digits_at)
{
	struct cursor rest = at(tables, digits_at);

	for (int token = '0'; token < TOKENS; token++)
		cursor_string(&rest);
	for (size_t alignment = 4; !rest.overrun && alignment <= 8; alignment *= 2) {
		struct cursor index = at(tables, align(rest.pos, alignment) + 2 * (size_t)'0');
		size_t start = digits_at - cursor_u16(&index);
		struct cursor text = at(tables, start);
		int token = 0;
		for (index = at(tables, align(rest.pos, alignment));
		     token < TOKENS && cursor_u16(&index) == text.pos - start; token++)
			tables->tokens[token] = cursor_string(&text);
		if (token == TOKENS && !index.overrun && !text.overrun) {
			tables->tokens_at = start;
			tables->index_end = index.pos;
			return true;
		}
	}
	return false;
}

static struct cursor next_name(struct cursor *names)
{
	size_t length = cursor_u8(names);

	if (length & 0x80) /* From 6.1. No earlier name is that long. */
		length = (length & 0x7f) | (size_t)cursor_u8(names) << 7;
	return cursor_slice(names, length, 1);
}

static uint64_t marker(const struct tables *tables, size_t index)
{
	return number_at(tables, tables->markers_at + index * tables->marker_size, tables->marker_size);
}

static size_t count_markers(const struct tables *tables)
{
	size_t count = 1;

	if (marker(tables, 0))
		return 0;
	for (uint64_t step;
	     (step = marker(tables, count) - marker(tables, count - 1)) >= 2ULL * NAMES_PER_MARKER &&
	     step <= (uint64_t)MAX_NAME * NAMES_PER_MARKER;)
		count++;
	return count;
}

static bool names_meet_markers(const struct tables *tables)
{
	struct cursor names = at(tables, tables->names_at);

	for (uint32_t i = 0; i < tables->count; i++) {
		if (i % NAMES_PER_MARKER == 0 &&
		    names.pos - tables->names_at != marker(tables, i / NAMES_PER_MARKER))
			return false;
		if (!next_name(&names).size)
			return false;
	}
	return tables->markers_at - names.pos < 8;
}

/* What follows the markers can look like one or two more of them. */
static bool find_names(struct tables *tables, size_t markers)
{
	size_t attempts = 0, nearest = marker(tables, markers - 3),
	       farthest = marker(tables, markers - 1) + (size_t)MAX_NAME * NAMES_PER_MARKER;

	for (size_t back = align(nearest, 4);
	     back <= MIN(farthest, tables->markers_at) && attempts < MAX_ATTEMPTS; back += 4) {
		tables->count_at = tables->markers_at - back;
		tables->count = (uint32_t)number_at(tables, tables->count_at, 4);
		size_t needed = align(tables->count, NAMES_PER_MARKER) / NAMES_PER_MARKER;
		if (needed > markers || needed + 2 < markers || tables->count > MAX_SYMBOLS)
			continue;
		attempts++;
		for (tables->names_at = tables->count_at + 4; tables->names_at <= tables->count_at + 8;
		     tables->names_at += 4) {
			if (names_meet_markers(tables))
				return true;
		}
	}
	return false;
}

static bool find_markers_and_names(struct tables *tables)
{
	size_t attempts = 0, reach = MIN(tables->tokens_at, (size_t)MAX_SYMBOLS * (ORDER_ENTRY_SIZE + 1));

	for (size_t back = 4 + tables->tokens_at % 4; back <= reach && attempts < MAX_ATTEMPTS; back += 4) {
		tables->markers_at = tables->tokens_at - back;
		for (tables->marker_size = 4; tables->marker_size <= 8; tables->marker_size += 4) {
			size_t markers = count_markers(tables);
			if (markers >= 8 && ++attempts && find_names(tables, markers))
				return true;
		}
	}
	return false;
}

static uint64_t address_of(const struct tables *tables, const struct addressing *addressing, uint32_t index)
{
	size_t place = addressing->offsets_at + 4 * (size_t)index;
	int32_t offset = (int32_t)number_at(tables, place, 4);

	if (addressing->encoding == FROM_ITS_PLACE)
		return tables->address + place + (uint64_t)(int64_t)offset;
	if (addressing->encoding == ABOVE_BASE)
		return addressing->base + (uint32_t)offset;
	return offset < 0 ? addressing->base - 1 - (uint64_t)(int64_t)offset : (uint64_t)offset;
}

/* The symbols ascend, and the tables themselves lie among them. */
static bool addresses_fit(const struct tables *tables, const struct addressing *addressing)
{
	uint64_t previous = 0, lowest = 0, own = tables->address + tables->names_at;

	for (uint32_t i = 0; i < tables->count; i++) {
		uint64_t address = address_of(tables, addressing, i);
		if (address < previous)
			return false;
		lowest = !lowest && address_is_high(address) ? address : lowest;
		previous = address;
	}
	return lowest && lowest < own && own - lowest < 1ULL << 30 && previous > lowest;
}

static bool find_addressing(const struct tables *tables, struct addressing *ret)
{
	size_t size = align(4 * (size_t)tables->count, 8), after = align(tables->index_end, 8);
	uint64_t base_before = number_at(tables, tables->count_at - 8, 8),
		 base_after = number_at(tables, after + size, 8);
	const struct addressing choices[] = {
		{ BELOW_BASE_IF_NEGATIVE, after, base_after },
		{ ABOVE_BASE, after, base_after },
		{ BELOW_BASE_IF_NEGATIVE, tables->count_at - 8 - size, base_before },
		{ ABOVE_BASE, tables->count_at - 8 - size, base_before },
		{ FROM_ITS_PLACE, tables->index_end },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
		*ret = choices[i];
		if (addresses_fit(tables, ret))
			return true;
	}
	return false;
}

static bool add_entries(const struct tables *tables, const struct addressing *addressing,
			struct kallsyms_list *out)
{
	struct cursor names = at(tables, tables->names_at);

	for (uint32_t i = 0; i < tables->count; i++) {
		char text[MAX_NAME + 2];
		size_t length = 0;
		for (struct cursor name = next_name(&names); cursor_left(&name) && length <= MAX_NAME;) {
			for (const char *part = tables->tokens[cursor_u8(&name)]; *part && length <= MAX_NAME;
			     part++)
				text[length++] = *part;
		}
		text[length] = '\0';
		struct kallsyms_entry entry = { address_of(tables, addressing, i), text + 1,
						.type = text[0] };
		if (length < 2 || !kallsyms_list_add(out, entry))
			return false;
	}
	return true;
}

struct error *kallsyms_tables_decode(const uint8_t *data, size_t size, uint64_t address,
				     struct kallsyms_list *out)
{
	static const char digits[] = { '0', 0, '1', 0, '2', 0, '3', 0, '4', 0,
				       '5', 0, '6', 0, '7', 0, '8', 0, '9', 0 };
	struct tables tables = { .all = cursor_make(data, size, G_BYTE_ORDER == G_BIG_ENDIAN),
				 .address = address };
	struct addressing addressing;
	const uint8_t *found;
	size_t from = 0;

	for (int attempts = 0; attempts < 4 * MAX_ATTEMPTS &&
			       (found = memmem(data + from, size - from, digits, sizeof(digits)));
	     attempts++) {
		from = (size_t)(found - data) + 1;
		if (!read_tokens(&tables, from - 1))
			continue;
		if (find_markers_and_names(&tables) && find_addressing(&tables, &addressing) &&
		    add_entries(&tables, &addressing, out))
			return NULL;
		return error_new(
			"its kallsyms tables are damaged, or in a layout that kvmprof does not know");
	}
	return error_new("it has no kallsyms tables");
}
