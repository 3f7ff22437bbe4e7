#include "host/perfdata/extras.h"

#include "host/perfdata/event.h"

/* Newer than Debian 12's headers. */
#define BRANCH_HAS_COUNTERS (1U << 19)
#define REGISTERS_HAVE_SIMD (1U << 2) /* In the ABI word. */

static uint64_t word_if(struct cursor *cur, uint64_t present)
{
	return present ? cursor_u64(cur) : 0;
}

static void parse_branches(struct cursor *cur, uint64_t branch_fields, struct sample_extras *extras)
{
	uint64_t count = cursor_u64(cur);

	if (branch_fields & PERF_SAMPLE_BRANCH_HW_INDEX)
		extras->branch_slot = cursor_u64(cur);
	extras->branches = cursor_slice(cur, count, BRANCH_ENTRY_SIZE);
	cursor_take_array(cur, branch_fields & BRANCH_HAS_COUNTERS ? count : 0, 8);
}

static void skip_simd_registers(struct cursor *cur)
{
	uint64_t vectors = cursor_u64(cur), vector_words = cursor_u64(cur);
	uint64_t predicates = cursor_u64(cur), predicate_words = cursor_u64(cur);

	cursor_take_array(cur, vectors, MIN(vector_words, UINT16_MAX) * 8);
	cursor_take_array(cur, predicates, MIN(predicate_words, UINT16_MAX) * 8);
}

static struct sampled_registers parse_registers(struct cursor *cur, uint64_t mask)
{
	struct sampled_registers registers = { .abi = cursor_u64(cur) };

	registers.mask = registers.abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : mask;
	registers.values = cursor_slice(cur, count_fields(registers.mask), 8);
	if (registers.abi & REGISTERS_HAVE_SIMD)
		skip_simd_registers(cur);
	registers.abi &= ~(uint64_t)REGISTERS_HAVE_SIMD;
	return registers;
}

/* PERF_SAMPLE_STACK_USER has a fixed size, and ends with dyn_size: how much of it was filled. */
static void parse_user_stack(struct cursor *cur, struct sample_extras *extras)
{
	extras->stack_field_start = cur->pos;
	extras->user_stack = cursor_slice(cur, cursor_u64(cur), 1);
	uint64_t filled = word_if(cur, extras->user_stack.size);
	extras->user_stack.size = MIN(extras->user_stack.size, filled);
	extras->stack_field_end = cur->pos;
}

void sample_extras_parse(struct cursor *cur, const struct perf_event_attr *attr, struct sample_extras *ret)
{
	uint64_t fields = attr->sample_type;

	*ret = (struct sample_extras){ .branch_slot = NO_BRANCH_SLOT };
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		parse_branches(cur, attr->branch_sample_type, ret);
	if (fields & PERF_SAMPLE_REGS_USER)
		ret->user_registers = parse_registers(cur, attr->sample_regs_user);
	if (fields & PERF_SAMPLE_STACK_USER)
		parse_user_stack(cur, ret);
	ret->weight = word_if(cur, fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
	if (fields & PERF_SAMPLE_WEIGHT_STRUCT) /* Its upper half holds other latencies. */
		ret->weight &= UINT32_MAX;
	ret->data_source = word_if(cur, fields & PERF_SAMPLE_DATA_SRC);
	word_if(cur, fields & PERF_SAMPLE_TRANSACTION);
	if (fields & PERF_SAMPLE_REGS_INTR)
		parse_registers(cur, attr->sample_regs_intr);
	ret->physical_address = word_if(cur, fields & PERF_SAMPLE_PHYS_ADDR);
	ret->cgroup = word_if(cur, fields & PERF_SAMPLE_CGROUP);
	ret->data_page_size = word_if(cur, fields & PERF_SAMPLE_DATA_PAGE_SIZE);
	ret->code_page_size = word_if(cur, fields & PERF_SAMPLE_CODE_PAGE_SIZE);
	cursor_take(cur, word_if(cur, fields & PERF_SAMPLE_AUX));
}

bool sampled_register(const struct sampled_registers *registers, unsigned number, uint64_t *ret)
{
	if (!(registers->mask >> number & 1))
		return false;
	struct cursor values = registers->values;
	cursor_take_array(&values, count_fields(registers->mask & ((1ULL << number) - 1)), 8);
	*ret = cursor_u64(&values);
	return !values.overrun;
}

/* A big-endian machine lays out bit fields from the top of their word. */
static unsigned bit_field(uint64_t word, bool big_endian, unsigned first, unsigned width)
{
	return word >> (big_endian ? 64 - first - width : first) & ((1U << width) - 1);
}

struct branch branch_parse(struct cursor *branches)
{
	bool big_endian = branches->swap == (G_BYTE_ORDER == G_LITTLE_ENDIAN);
	uint64_t from = cursor_u64(branches), to = cursor_u64(branches), flags = cursor_u64(branches);

	return (struct branch){
		.from = from,
		.to = to,
		.mispredicted = bit_field(flags, big_endian, 0, 1),
		.predicted = bit_field(flags, big_endian, 1, 1),
		.in_transaction = bit_field(flags, big_endian, 2, 1),
		.aborted = bit_field(flags, big_endian, 3, 1),
		.cycles = bit_field(flags, big_endian, 4, 16),
		.type = bit_field(flags, big_endian, 20, 4),
	};
}
