#include "tests/replay/saved_guest.h"

#include "guest/memory/ram.h"

enum {
	PAGE = 4096
};

static void put_memory(struct saved_guest *guest, uint64_t hva, const uint8_t *bytes, uint64_t size)
{
	for (uint64_t part; size; hva += part, bytes += part, size -= part) {
		void *key = GSIZE_TO_POINTER(hva / PAGE);
		if (!g_hash_table_contains(guest->pages, key))
			g_hash_table_insert(guest->pages, key, g_malloc0(PAGE));
		part = MIN(size, PAGE - hva % PAGE);
		memcpy((uint8_t *)g_hash_table_lookup(guest->pages, key) + hva % PAGE, bytes, part);
	}
}

static void get_memory(const struct saved_guest *guest, uint64_t hva, uint64_t size, GByteArray *ret)
{
	static const uint8_t zeros[PAGE];

	for (uint64_t part; size; hva += part, size -= part) {
		const uint8_t *page = g_hash_table_lookup(guest->pages, GSIZE_TO_POINTER(hva / PAGE));
		part = MIN(size, PAGE - hva % PAGE);
		bytes_put(ret, (page ? page : zeros) + hva % PAGE, part);
	}
}

static void take_entry(struct saved_guest *guest, const struct replayed_entry *entry)
{
	const struct request_header *request = &entry->header.request;
	struct cursor asked = cursor_make(entry->request, request->size, false),
		      answer = cursor_make(entry->answer, entry->header.answer.size, false);

	if (entry->header.answer.has_failed)
		return;
	if (request->kind == ASK_RAM)
		put_memory(guest, request->arguments[0], entry->answer + sizeof(uint32_t),
			   request->arguments[1]);
	while (request->kind == ASK_RAM_PIECES && cursor_left(&asked))
		put_memory(guest, cursor_u64(&asked), cursor_take(&answer, request->arguments[0]),
			   request->arguments[0]);
	for (struct message input; request->kind == ASK_INPUTS && message_next(&answer, &input);) {
		struct capture *capture = g_memdup2(input.payload.data, input.payload.size);
		if (input.kind == INPUT_CAPTURE &&
		    (capture->flags & (CAPTURE_IS_LINUX | CAPTURE_AT_EXIT)) == CAPTURE_IS_LINUX)
			g_ptr_array_add(guest->captures, capture);
		else
			g_free(capture);
	}
}

void saved_guest_init(struct saved_guest *guest, struct cursor transcript)
{
	replayer_init(&guest->replayer, transcript);
	guest->pages = g_hash_table_new(NULL, NULL);
	guest->captures = g_ptr_array_new();
	for (guint i = guest->replayer.entries->len; i--;)
		take_entry(guest, &g_array_index(guest->replayer.entries, struct replayed_entry, i));
}

void saved_guest_answer(const struct saved_guest *guest, const struct request *request, struct answer *answer)
{
	struct cursor hvas = cursor_make(request->payload, request->size, false);

	if (request->kind == ASK_RAM) {
		bytes_put_u32(answer->payload, RAM_WHOLE);
		get_memory(guest, request->arguments[0], request->arguments[1], answer->payload);
	} else if (request->kind == ASK_RAM_PIECES) {
		while (cursor_left(&hvas))
			get_memory(guest, cursor_u64(&hvas), request->arguments[0], answer->payload);
	} else {
		replayer_give_first(&guest->replayer, request, answer);
	}
}
