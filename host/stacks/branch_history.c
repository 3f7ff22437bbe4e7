#include "host/stacks/branch_history.h"

enum {
	LONGEST_CALL = 8,
	LONGEST_LOOP = 64, /* In branches. No CPU records twice as many. */
};

static struct branch branch_at(const struct cursor *branches, size_t index)
{
	struct cursor rest = *branches;

	cursor_take_array(&rest, index, BRANCH_ENTRY_SIZE);
	return branch_parse(&rest);
}

/* How many times in a row the @length branches from @first on are there. */
static size_t count_rounds(const struct cursor *branches, size_t first, size_t length)
{
	size_t end = first + length;

	for (; end < branches_count(branches); end++) {
		struct branch now = branch_at(branches, end),
			      round_before = branch_at(branches, end - length);
		if (now.from != round_before.from || now.to != round_before.to)
			break;
	}
	return (end - first) / length;
}

size_t branch_history_locate(struct locations *locations, const struct record *sample, struct thread *thread,
			     struct location_key *ret)
{
	const struct cursor *branches = &record_extras(sample)->branches;
	size_t count = 0;

	for (size_t first = 0, length, rounds; first < branches_count(branches); first += length * rounds) {
		uint32_t cycles = 0;
		for (length = 1; length <= LONGEST_LOOP && count_rounds(branches, first, length) == 1;)
			length++;
		length = length > LONGEST_LOOP ? 1 : length;
		rounds = count_rounds(branches, first, length);
		for (size_t i = 0; i < length * rounds; i++) {
			struct branch branch = branch_at(branches, first + i);
			cycles += branch.cycles;
			if (i >= length || (!branch.from && !branch.to))
				continue;
			locations_find_modeless(locations, thread, sample_space(sample), branch.to,
						LOCATION_EXACT, &ret[count++]);
			locations_find_modeless(locations, thread, sample_space(sample), branch.from,
						LOCATION_EXACT, &ret[count++]);
		}
		if (rounds > 1 && branch_at(branches, first).from)
			ret[count++] = location_key_of_loop((uint32_t)rounds, cycles);
	}
	return count;
}

size_t branch_history_count_calls(const struct record *sample, const uint64_t *addresses, size_t count)
{
	size_t found = 0;

	for (struct cursor branches = record_extras(sample)->branches;
	     found < count && branches_count(&branches);)
		found += addresses[found] - branch_parse(&branches).from <= LONGEST_CALL;
	return found;
}
