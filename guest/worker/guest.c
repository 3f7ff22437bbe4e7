#include "guest/worker/guest.h"

#include "host/machine/machine_notes.h"

enum {
	SEND_SIZE = 1 << 20
};

static void put_warning(void *guest, const char *message)
{
	guest_put_result(guest, RESULT_WARNING, message, strlen(message) + 1, NULL, 0);
}

static void put_limit(void *guest, const char *message)
{
	guest_put_result(guest, RESULT_LIMIT, message, strlen(message) + 1, NULL, 0);
}

struct error *guest_init(struct guest *guest, struct link *link)
{
	struct cursor answer;

	*guest = (struct guest){ link, .warnings = { put_warning, guest }, .limits = { put_limit, guest } };
	TRY(link_ask(link, (struct request){ ASK_OPTIONS }, &answer));
	if (!cursor_copy(&answer, &guest->options, sizeof(guest->options)))
		return error_new("the recorder is another version");
	guest->tables = table_numbers_create(guest->options.wants_variables);
	guest->results = g_byte_array_new();
	return NULL;
}

void guest_deinit(struct guest *guest)
{
	g_clear_pointer(&guest->tables, table_numbers_destroy);
	g_clear_pointer(&guest->results, g_byte_array_unref);
}

static void send_if_many(struct guest *guest)
{
	if (guest->results->len >= SEND_SIZE)
		guest_send_results(guest);
}

void guest_put_result(struct guest *guest, enum result_kind kind, const void *head, size_t head_size,
		      const void *tail, size_t tail_size)
{
	message_put(guest->results, kind, 0, head, head_size, tail, tail_size);
	send_if_many(guest);
}

void guest_put_note(struct guest *guest, struct note *note)
{
	uint32_t kind = note->kind;

	message_put(guest->results, RESULT_NOTE, note->time_ns, &kind, sizeof(kind), note->payload->data,
		    note->payload->len);
	note_destroy(note);
	send_if_many(guest);
}

void guest_put_kernel(struct guest *guest, uint64_t time_ns, const struct kernel_symbols *kernel)
{
	SCOPED(kernel_symbols_release)
	struct kernel_symbols *none = kernel ? NULL : kernel_symbols_create("");
	g_autoptr(GPtrArray) notes = g_ptr_array_new();

	machine_note_kernel(OWN_VM, time_ns, kernel ? kernel : none, guest->tables, notes);
	for (size_t i = 0; i < notes->len; i++)
		guest_put_note(guest, notes->pdata[i]);
}

void guest_send_results(struct guest *guest)
{
	GByteArray *results = guest->results;

	if (results->len)
		error_destroy(link_ask(guest->link,
				       (struct request){ TELL_RESULTS, { 0 }, results->data, results->len },
				       NULL));
	g_byte_array_set_size(results, 0);
}
