/* The flags that perf kvm takes before its command, as in "--guest --guestmount=DIR -i FILE report". */
#pragma once

#include "host/base/error.h"

/* What those flags mean to one command. By default -i names the recording that it reads, and the other
 * flags are its own. */
enum leading_use {
	WRITES_RECORDING = 1 << 0, /* In perf kvm, -i and -o both name the recording. */
	IGNORES_SIDES = 1 << 1, /* --host and --guest. */
	IGNORES_SYMBOLS = 1 << 2,
};

/*
 * Steps *@words over the leading flags, and stops at the first other word. Adds each to @own_words, which
 * owns them, as a command that makes @use of them spells it. @own_words may be NULL. An error is wrong usage.
 */
struct error *leading_flags_read(char ***words, unsigned use, GPtrArray *own_words);
