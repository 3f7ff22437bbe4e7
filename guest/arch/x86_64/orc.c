#include "guest/arch/x86_64/orc.h"

#include "host/base/cursor.h"

enum {
	RULE_SIZE = 6,
	MAX_TOTAL_SIZE = 128 << 20,
	MAX_RULES = MAX_TOTAL_SIZE / (RULE_SIZE + sizeof(int32_t)),
};

/* Each address counts from its own place in the table. */
struct orc_table {
	struct orc_location location;
	int32_t *addresses;
	uint8_t *rules;
};

static void table_clear(void *pointer)
{
	struct orc_table *table = pointer;

	g_free(table->addresses);
	g_free(table->rules);
}

void orc_tables_init(struct orc_tables *orc)
{
	*orc = (struct orc_tables){ g_array_new(FALSE, FALSE, sizeof(struct orc_table)) };
	g_array_set_clear_func(orc->tables, table_clear);
}

void orc_tables_deinit(struct orc_tables *orc)
{
	g_array_unref(orc->tables);
}

static const uint8_t renumbered_bases[16] = { ORC_UNDEFINED, ORC_AX,	ORC_DX,	  ORC_SP,
					      ORC_BP,	     ORC_DI,	ORC_R10,  ORC_R13,
					      ORC_CALLER_SP, ORC_AT_SP, ORC_AT_BP };

/* Most rules are plain calls that count from the stack pointer. How those are written tells the encoding. */
static bool learn_encoding(struct orc_tables *orc, const struct orc_table *table)
{
	size_t old = 0, plain = 0, renumbered = 0, enough = table->location.count / 4;

	for (const uint8_t *rule = table->rules; rule < table->rules + table->location.count * RULE_SIZE;
	     rule += RULE_SIZE) {
		unsigned base = rule[4] & 0xf;
		old += base == ORC_SP && rule[5] == 0;
		plain += base == ORC_SP && rule[5] == ORC_CALL;
		renumbered += renumbered_bases[base] == ORC_SP && rule[5] == ORC_CALL;
	}
	orc->is_old = old > MAX(plain, renumbered);
	orc->is_renumbered = renumbered > MAX(old, plain);
	return MAX(old, MAX(plain, renumbered)) > enough;
}

void orc_tables_add(struct orc_tables *orc, struct page_walker *space, const struct orc_location *location)
{
	bool is_kernel = !orc->tried;

	if (!location->count || location->count > MAX_RULES - orc->tried || (!is_kernel && !orc->size))
		return;
	orc->tried += location->count;
	struct orc_table table = { *location, g_new(int32_t, location->count),
				   g_malloc(location->count * RULE_SIZE) };
	if (!page_walker_read(space, location->addresses_gva, table.addresses,
			      location->count * sizeof(int32_t)) ||
	    !page_walker_read(space, location->rules_gva, table.rules, location->count * RULE_SIZE) ||
	    (is_kernel && !learn_encoding(orc, &table))) {
		table_clear(&table);
		return;
	}
	orc->size += location->count;
	g_array_append_val(orc->tables, table);
}

static struct orc_rule decode(const struct orc_tables *orc, const uint8_t *bytes)
{
	struct cursor cur = cursor_make(bytes, RULE_SIZE, false);
	struct orc_rule rule = { .sp_offset = (int16_t)cursor_u16(&cur) };

	rule.bp_offset = (int16_t)cursor_u16(&cur);
	uint8_t bases = cursor_u8(&cur), flags = cursor_u8(&cur);
	rule.sp_base = orc->is_renumbered ? renumbered_bases[bases & 0xf] : bases & 0xf;
	rule.bp_base = orc->is_renumbered ? renumbered_bases[bases >> 4] : bases >> 4;
	if (!orc->is_old)
		rule.frame = flags & 7;
	else if (rule.sp_base == ORC_UNDEFINED)
		rule.frame = flags & 0xc ? ORC_OUTERMOST : ORC_UNKNOWN; /* The flag moved up a bit in 6.3. */
	else
		rule.frame = ORC_CALL + (flags & 3);
	rule.frame = rule.frame > ORC_INTERRUPT ? ORC_UNKNOWN : rule.frame;
	return rule;
}

struct orc_rule orc_tables_find(const struct orc_tables *orc, uint64_t address)
{
	const struct orc_table *all = (const struct orc_table *)orc->tables->data;

	for (size_t i = 0; i < orc->tables->len; i++) {
		const struct orc_table *table = &all[i];
		size_t after = 0;
		if (address - table->location.code_gva >= table->location.code_size)
			continue;
		for (size_t high = table->location.count; after < high;) {
			size_t middle = (after + high) / 2;
			if (table->location.addresses_gva + middle * sizeof(int32_t) +
				    (uint64_t)table->addresses[middle] <=
			    address)
				after = middle + 1;
			else
				high = middle;
		}
		if (after)
			return decode(orc, table->rules + (after - 1) * RULE_SIZE);
	}
	return (struct orc_rule){ ORC_UNKNOWN };
}
