#include "guest/memory/paging.h"

#include <string.h>

void page_walker_init(struct page_walker *walker, struct guest_ram *ram, const struct paging_format *format,
		      struct page_root root)
{
	walker->ram = ram;
	walker->format = format;
	walker->root = root;
	walker->bytes_asked = 0;
	page_walker_flush(walker);
}

void page_walker_flush(struct page_walker *walker)
{
	for (size_t level = 0; level < MAX_PAGING_LEVELS; level++)
		walker->tables[level].is_valid = false;
}

/* A table that could not be read is empty, and is asked for again the next time. */
static uint64_t read_entry(struct page_walker *walker, unsigned level, uint64_t entry_gpa)
{
	struct cached_table *table = &walker->tables[level];
	uint64_t gpa = entry_gpa - entry_gpa % GUEST_PAGE;

	if (!table->is_valid || table->gpa != gpa)
		table->is_valid = guest_ram_read(walker->ram, gpa, table->entries, sizeof(table->entries));
	table->gpa = gpa;
	return table->entries[entry_gpa % GUEST_PAGE / sizeof(uint64_t)];
}

struct translation page_walker_translate(struct page_walker *walker, uint64_t gva)
{
	const struct paging_shape shape = walker->root.shape;
	const unsigned index_bits = shape.page_bits - 3;
	const uint64_t used = shape.address_bits ? gva & ((1ULL << shape.address_bits) - 1) : gva;
	struct translation found = {
		.gpa = walker->root.gpa, .size = GUEST_PAGE, .writable = true, .executable = true
	};

	for (unsigned level = shape.levels; gva >= walker->root.lowest_gva && level--;) {
		unsigned shift = shape.page_bits + index_bits * level;
		uint64_t within = (1ULL << shift) - 1, index = used >> shift & ((1ULL << index_bits) - 1);
		struct page_entry entry = walker->format->decode(
			read_entry(walker, level, found.gpa + index * sizeof(uint64_t)), shape, !level);
		found.size = within + 1 - (gva & within);
		found.gpa = entry.gpa;
		found.writable &= entry.writable;
		found.executable &= entry.executable;
		if (!entry.present)
			break;
		if (!level || entry.is_huge) {
			found.gpa = (entry.gpa & ~within) + (gva & within);
			found.present = true;
			break;
		}
	}
	return found;
}

/* Pages that follow one another in RAM are taken in one read. */
bool page_walker_read(struct page_walker *walker, uint64_t gva, void *buffer, size_t size)
{
	bool whole = true;

	walker->bytes_asked += size;
	for (size_t done = 0, length; done < size; done += length) {
		struct translation first = page_walker_translate(walker, gva + done);
		if (!first.present) {
			memset((uint8_t *)buffer + done, 0, size - done);
			return false;
		}
		for (length = MIN(size - done, first.size); done + length < size;) {
			struct translation next = page_walker_translate(walker, gva + done + length);
			if (!next.present || next.gpa != first.gpa + length)
				break;
			length += MIN(size - done - length, next.size);
		}
		whole &= guest_ram_read(walker->ram, first.gpa, (uint8_t *)buffer + done, length);
	}
	return whole;
}

uint64_t page_walker_word(struct page_walker *walker, uint64_t gva)
{
	uint64_t word;

	page_walker_read(walker, gva, &word, sizeof(word));
	return word;
}
