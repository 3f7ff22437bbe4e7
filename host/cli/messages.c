#include "host/cli/messages.h"

#include "host/base/text.h"

#include <stdio.h>

void message_print(const char *format, ...)
{
	g_autofree char *message = FORMAT_ARGUMENTS(format);

	g_autofree char *printable = text_printable(message);
	fprintf(stderr, MESSAGE_PREFIX "%s\n", printable);
}

int message_failure(struct error *err)
{
	if (err)
		message_print("%s", error_message(err));
	return error_discard(err) ? EXIT_FAILED : 0;
}

static void print_with_prefix(void *prefix, const char *message)
{
	message_print("%s%s", (const char *)prefix, message);
}

static void print_on_terminal(void *prefix, const char *message)
{
	if (isatty(STDERR_FILENO))
		print_with_prefix(prefix, message);
}

const struct warnings warnings_to_stderr = { print_with_prefix, "warning: " };
const struct warnings notices_to_stderr = { print_with_prefix, "" };
const struct warnings notices_to_terminal = { print_on_terminal, "" };
const struct message_sinks messages_to_stderr = { &warnings_to_stderr, &notices_to_stderr,
						  &notices_to_terminal };
