#include "guest/memory/ram.h"

#include <errno.h>
#include <string.h>

struct error *guest_ram_create(struct ram_source source, struct guest_ram **ret)
{
	SCOPED(guest_ram_release) struct guest_ram *ram = g_new0(struct guest_ram, 1);

	ram->source = source;
	ram->blocks = g_array_new(FALSE, FALSE, sizeof(struct ram_slot));
	ram->slots = g_array_new(FALSE, FALSE, sizeof(struct ram_slot));
	SCOPED(error_release) struct error *err = source.list_slots(source.context, ram->slots);
	if (err && error_code(err) != ENOTSUP)
		return TAKE(err);
	if (err) {
		ram->why_guessed = g_strdup(error_message(err));
		TRY(source.list_blocks(source.context, ram->blocks));
	}
	*ret = TAKE(ram);
	return NULL;
}

void guest_ram_destroy(struct guest_ram *ram)
{
	g_array_unref(ram->blocks);
	g_array_unref(ram->slots);
	g_free(ram->why_guessed);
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

void guest_ram_refresh(struct guest_ram *ram)
{
	g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(struct ram_slot));

	ram->may_be_stale = false;
	if (!ram->why_guessed && !error_discard(ram->source.list_slots(ram->source.context, slots)))
		g_array_append_vals(g_array_set_size(ram->slots, 0), slots->data, slots->len);
}

void guest_ram_keep_slots(struct guest_ram *ram, const GArray *gpas)
{
	for (guint i = ram->slots->len; i--;) {
		const struct ram_slot *slot = &g_array_index(ram->slots, struct ram_slot, i);
		bool holds_one = false;
		for (size_t j = 0; j < gpas->len; j++)
			holds_one |= g_array_index(gpas, uint64_t, j) - slot->gpa < slot->size;
		if (!holds_one)
			g_array_remove_index(ram->slots, i);
	}
}

void guest_ram_keep_pages(struct guest_ram *ram, bool keeps)
{
	ram->keeps_pages = keeps;
	for (size_t i = 0; i < KEPT_PAGES; i++)
		ram->kept[i].hva = ram->kept[i].last_read = 0;
}

/* That of @hva, or else the one that was used least lately. */
static struct kept_page *find_place(struct guest_ram *ram, uint64_t hva)
{
	struct kept_page *page = ram->kept;

	for (size_t i = 1; i < KEPT_PAGES && page->hva != hva; i++) {
		if (ram->kept[i].hva == hva || ram->kept[i].last_read < page->last_read)
			page = &ram->kept[i];
	}
	return page;
}

static const struct kept_page *keep_page(struct guest_ram *ram, uint64_t hva)
{
	struct kept_page *page = find_place(ram, hva);

	if (page->hva != hva || !page->last_read) {
		page->state = ram->source.read(ram->source.context, hva, memset(page->bytes, 0, GUEST_PAGE),
					       GUEST_PAGE);
		ram->went_beyond_hints = true;
	}
	page->hva = hva;
	page->last_read = ++ram->kept_reads;
	return page;
}

static enum ram_state read_range(struct guest_ram *ram, uint64_t hva, uint8_t *buffer, size_t size)
{
	uint64_t within = hva % GUEST_PAGE;

	ram->bytes_read += size;
	if (!ram->keeps_pages || within + size > GUEST_PAGE)
		return ram->source.read(ram->source.context, hva, buffer, size);
	const struct kept_page *page = keep_page(ram, hva - within);
	memcpy(buffer, page->bytes + within, size);
	return page->state;
}

static const struct ram_slot *find_slot(const struct guest_ram *ram, uint64_t gpa)
{
	for (size_t i = 0; i < ram->slots->len; i++) {
		const struct ram_slot *slot = &g_array_index(ram->slots, struct ram_slot, i);
		if (gpa - slot->gpa < slot->size)
			return slot;
	}
	return NULL;
}

bool guest_ram_read(struct guest_ram *ram, uint64_t gpa, void *buffer, size_t size)
{
	bool whole = true;

	memset(buffer, 0, size);
	for (size_t done = 0, length; done < size; done += length) {
		if (ram->may_be_stale && !find_slot(ram, gpa + done))
			guest_ram_refresh(ram);
		const struct ram_slot *slot = find_slot(ram, gpa + done);
		if (!slot)
			return false;
		uint64_t within = gpa + done - slot->gpa;
		length = MIN(MIN(size - done, slot->size - within), MAX_RAM_READ);
		enum ram_state state = read_range(ram, slot->hva + within, (uint8_t *)buffer + done, length);
		ram->met_absent_page |= state == RAM_PARTLY_ABSENT;
		ram->met_refusal |= state == RAM_FORBIDDEN;
		whole &= state == RAM_WHOLE;
	}
	return whole;
}

void guest_ram_read_many(struct guest_ram *ram, const uint64_t *gpas, size_t count, size_t size, void *buffer)
{
	g_autofree uint64_t *hvas = g_new(uint64_t, count + 1);
	bool is_simple = ram->source.read_many && count && count * size <= MAX_RAM_READ;

	for (size_t i = 0; i < count && is_simple; i++) {
		const struct ram_slot *slot = find_slot(ram, gpas[i]);
		is_simple = slot && size <= slot->size - (gpas[i] - slot->gpa);
		hvas[i] = is_simple ? slot->hva + (gpas[i] - slot->gpa) : 0;
	}
	if (is_simple) {
		ram->bytes_read += count * size;
		ram->source.read_many(ram->source.context, hvas, count, size,
				      memset(buffer, 0, count * size));
		return;
	}
	bool keeps_pages = ram->keeps_pages;
	ram->keeps_pages = false;
	for (size_t i = 0; i < count; i++)
		guest_ram_read(ram, gpas[i], (uint8_t *)buffer + i * size, size);
	ram->keeps_pages = keeps_pages;
}

/* Returns 0 outside RAM. */
static uint64_t find_hva(const struct guest_ram *ram, uint64_t gpa)
{
	const struct ram_slot *slot = find_slot(ram, gpa);

	return slot ? slot->hva + (gpa - slot->gpa) : 0;
}

static uint8_t *fetch_pages(struct guest_ram *ram, const uint64_t *hvas, size_t count)
{
	uint8_t *bytes = g_malloc0(count * GUEST_PAGE);

	if (ram->source.read_many)
		ram->source.read_many(ram->source.context, hvas, count, GUEST_PAGE, bytes);
	for (size_t i = 0; i < count && !ram->source.read_many; i++)
		ram->source.read(ram->source.context, hvas[i], bytes + i * GUEST_PAGE, GUEST_PAGE);
	return bytes;
}

static void keep_fetched(struct guest_ram *ram, const uint64_t *hvas, size_t count, const uint8_t *bytes)
{
	for (size_t i = 0; i < count; i++) {
		struct kept_page *page = find_place(ram, hvas[i]);
		page->hva = hvas[i];
		page->last_read = ++ram->kept_reads;
		page->state = RAM_WHOLE;
		memcpy(page->bytes, bytes + i * GUEST_PAGE, GUEST_PAGE);
	}
}

void guest_ram_keep_many(struct guest_ram *ram, const uint64_t *gpas, size_t count)
{
	uint64_t hvas[KEPT_PAGES];
	size_t missing = 0;

	for (size_t i = 0; i < MIN(count, KEPT_PAGES); i++) {
		uint64_t hva = find_hva(ram, gpas[i]);
		if (hva && find_place(ram, hva)->hva != hva)
			hvas[missing++] = hva;
	}
	if (!missing)
		return;
	g_autofree uint8_t *bytes = fetch_pages(ram, hvas, missing);
	keep_fetched(ram, hvas, missing, bytes);
	ram->went_beyond_hints = true;
}

void guest_ram_keep_hinted(struct guest_ram *ram, const struct page_hints *hints,
			   const struct witness *witness)
{
	size_t within = witness->gpa % GUEST_PAGE, pages = (within + witness->size - 1) / GUEST_PAGE + 1;
	size_t second = pages + hints->count;
	g_autofree uint64_t *hvas = g_new(uint64_t, second + pages);

	for (size_t i = 0; i < pages; i++)
		hvas[i] = hvas[second + i] = find_hva(ram, witness->gpa - within + i * GUEST_PAGE);
	memcpy(hvas + pages, hints->hvas, hints->count * sizeof(*hvas));
	g_autofree uint8_t *bytes = fetch_pages(ram, hvas, second + pages);
	memcpy(witness->before, bytes + within, witness->size);
	memcpy(witness->after, bytes + second * GUEST_PAGE + within, witness->size);
	guest_ram_keep_pages(ram, true);
	keep_fetched(ram, hints->hvas, hints->count, bytes + pages * GUEST_PAGE);
	ram->hinted_read = ram->kept_reads;
	ram->went_beyond_hints = false;
}

struct page_hints guest_ram_hints(const struct guest_ram *ram)
{
	struct page_hints hints = { 0 };

	for (size_t i = 0; i < KEPT_PAGES && hints.count < HINTED_PAGES; i++) {
		if (ram->kept[i].last_read > ram->hinted_read && ram->kept[i].state == RAM_WHOLE)
			hints.hvas[hints.count++] = ram->kept[i].hva;
	}
	return hints;
}
