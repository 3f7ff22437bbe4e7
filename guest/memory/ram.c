#include "guest/memory/ram.h"

#include <string.h>

enum {
	MAX_SLOTS = 512
};

struct error *guest_ram_create(struct ram_source source, struct guest_ram **ret)
{
	SCOPED(guest_ram_release) struct guest_ram *ram = g_new0(struct guest_ram, 1);

	ram->source = source;
	ram->blocks = g_array_new(FALSE, FALSE, sizeof(struct ram_slot));
	ram->slots = g_array_new(FALSE, FALSE, sizeof(struct ram_slot));
	TRY(source.list_blocks(source.context, ram->blocks));
	*ret = TAKE(ram);
	return NULL;
}

void guest_ram_destroy(struct guest_ram *ram)
{
	g_array_unref(ram->blocks);
	g_array_unref(ram->slots);
	g_free(ram);
}

bool ram_blocks_hold(const GArray *blocks, uint64_t hva, uint64_t size)
{
	for (size_t i = 0; i < blocks->len; i++) {
		const struct ram_slot *block = &g_array_index(blocks, struct ram_slot, i);
		if (size <= block->size && hva - block->hva <= block->size - size)
			return true;
	}
	return false;
}

void guest_ram_add_slot(struct guest_ram *ram, struct ram_slot slot)
{
	if (!slot.size || ram->slots->len >= MAX_SLOTS)
		return;
	for (size_t i = 0; i < ram->slots->len; i++) {
		if (!memcmp(&slot, &g_array_index(ram->slots, struct ram_slot, i), sizeof(slot)))
			return;
	}
	if (ram_blocks_hold(ram->blocks, slot.hva, slot.size))
		g_array_prepend_val(ram->slots, slot);
}

void guest_ram_keep_pages(struct guest_ram *ram, bool keeps)
{
	ram->keeps_page = keeps;
	ram->kept_hva = 0;
}

static enum ram_state read_range(struct guest_ram *ram, uint64_t hva, uint8_t *buffer, size_t size)
{
	uint64_t within = hva % GUEST_PAGE;

	ram->bytes_read += size;
	if (!ram->keeps_page || within + size > GUEST_PAGE)
		return ram->source.read(ram->source.context, hva, buffer, size);
	if (ram->kept_hva != hva - within || !ram->kept_hva) {
		ram->kept_hva = hva - within;
		ram->kept_state = ram->source.read(ram->source.context, ram->kept_hva,
						   memset(ram->kept_page, 0, GUEST_PAGE), GUEST_PAGE);
	}
	memcpy(buffer, ram->kept_page + within, size);
	return ram->kept_state;
}

bool guest_ram_read(struct guest_ram *ram, uint64_t gpa, void *buffer, size_t size)
{
	bool whole = true;

	memset(buffer, 0, size);
	for (size_t done = 0, length; done < size; done += length) {
		const struct ram_slot *slot = (const struct ram_slot *)ram->slots->data,
				      *end = slot + ram->slots->len;
		while (slot < end && gpa + done - slot->gpa >= slot->size)
			slot++;
		if (slot == end)
			return false;
		uint64_t within = gpa + done - slot->gpa;
		length = MIN(MIN(size - done, slot->size - within), MAX_RAM_READ);
		enum ram_state state = read_range(ram, slot->hva + within, (uint8_t *)buffer + done, length);
		ram->met_absent_page |= state == RAM_PARTLY_ABSENT;
		whole &= state == RAM_WHOLE;
	}
	return whole;
}
