/* The recording that a command reads when it is given none. */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>

#define DEFAULT_RECORDING "kvmprof.data"

/* Whose code the command line asks for. */
struct sides {
	bool host, guest, no_host, no_guest;
};

static inline bool sides_hide_host(struct sides sides)
{
	return sides.no_host || (sides.guest && !sides.host);
}

static inline bool sides_hide_guests(struct sides sides)
{
	return sides.no_guest || (sides.host && !sides.guest);
}

/*
 * kvmprof's own file, if it is in the working directory. Otherwise the file that perf kvm writes for @sides,
 * or the only one of perf kvm's files that is there. *@ret is static.
 */
struct error *default_input_find(struct sides sides, const char **ret);
