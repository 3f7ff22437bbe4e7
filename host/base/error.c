#include "host/base/error.h"

#include "host/base/text.h"

struct error {
	char *message;
	int code;
};

struct error *error_create(int code, const char *format, ...)
{
	g_autofree char *what = FORMAT_ARGUMENTS(format);
	struct error *err = g_new(struct error, 1);

	*err = (struct error){ code ? g_strconcat(what, ": ", g_strerror(code), NULL) : TAKE(what), code };
	return err;
}

struct error *error_restore(int code, const char *message)
{
	struct error *err = g_new(struct error, 1);

	*err = (struct error){ g_strdup(message), code };
	return err;
}

void error_add_context(struct error *err, const char *format, ...)
{
	g_autofree char *context = FORMAT_ARGUMENTS(format);
	g_autofree char *cause = err->message;

	err->message = g_strconcat(context, ": ", cause, NULL);
}

void error_destroy(struct error *err)
{
	if (err)
		g_free(err->message);
	g_free(err);
}

const char *error_message(const struct error *err)
{
	return err->message;
}

int error_code(const struct error *err)
{
	return err->code;
}
