#include "host/base/warnings.h"

#include "host/base/text.h"

void warnings_add(const struct warnings *warnings, const char *format, ...)
{
	g_autofree char *message = FORMAT_ARGUMENTS(format);

	warnings->emit(warnings->context, message);
}

gboolean warnings_take(const struct warnings *warnings, struct error *err)
{
	if (err)
		warnings->emit(warnings->context, error_message(err));
	return error_discard(err);
}
