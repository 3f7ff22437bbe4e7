/* A failure and its explanation. Whoever receives one owns it. NULL is success. */
#pragma once

#include "host/base/scoped.h"

struct error;

/* Returns from the calling function if @call fails. */
#define TRY(call)                               \
	do {                                    \
		struct error *failure = (call); \
		if (failure)                    \
			return failure;         \
	} while (0)

struct error *error_create(int code, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Rebuilds an error that another process made. @message is copied as it is, with nothing added for @code. */
struct error *error_restore(int code, const char *message);
void error_add_context(struct error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Tells compilers and analysers that a path which made an error has failed. */
static inline struct error *error_certain(struct error *err)
{
	if (!err)
		__builtin_unreachable();
	return err;
}

#define error_new(...) error_certain(error_create(0, __VA_ARGS__))
/* The message ends with the description of @code. */
#define error_from_errno(code, ...) error_certain(error_create(code, __VA_ARGS__))

/* Puts "CONTEXT: " before the message of @err, and yields it. NULL stays NULL. */
#define error_wrap(err, ...)                                     \
	({                                                       \
		struct error *wrapped = (err);                   \
		if (wrapped)                                     \
			error_add_context(wrapped, __VA_ARGS__); \
		wrapped;                                         \
	})

void error_destroy(struct error *err); /* Accepts NULL. */
DEFINE_RELEASE(error)

const char *error_message(const struct error *err);
/* The errno behind @err, or 0. */
int error_code(const struct error *err);
/* Destroys @err and says whether there was one: for a failure that has no more to tell than that. */
static inline gboolean error_discard(struct error *err)
{
	if (!err)
		return FALSE;
	error_destroy(err);
	return TRUE;
}
