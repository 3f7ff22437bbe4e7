#include "guest/worker/link.h"

#include <errno.h>

struct error *link_ask(struct link *link, struct request request, struct cursor *ret)
{
	struct answer *answer = &link->last;

	*answer = (struct answer){ .payload = answer->payload ? g_byte_array_set_size(answer->payload, 0)
							      : g_byte_array_new(),
				   .fd = -1 };
	if (!link->exchange(link, &request, answer))
		return error_from_errno(EPIPE, "the recorder has gone");
	link->now_ns = MAX(link->now_ns, answer->header.time_ns);
	struct cursor cur = cursor_make(answer->payload->data, answer->payload->len, false);
	if (answer->header.has_failed)
		return error_restore(answer->header.code, cursor_string(&cur));
	if (ret)
		*ret = cur;
	return NULL;
}

struct error *link_ask_for_file(struct link *link, struct request request, int *ret)
{
	TRY(link_ask(link, request, NULL));
	*ret = link->last.fd;
	return *ret < 0 ? error_from_errno(EMFILE, "the file was not lent") : NULL;
}

void link_deinit(struct link *link)
{
	g_clear_pointer(&link->last.payload, g_byte_array_unref);
}

void answer_fail(struct answer *answer, struct error *err)
{
	if (!err)
		return;
	answer->header.has_failed = true;
	answer->header.code = (uint16_t)error_code(err);
	bytes_put_string(g_byte_array_set_size(answer->payload, 0), error_message(err));
	error_destroy(err);
}
