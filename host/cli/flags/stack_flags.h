/* The flags that say how stacks are made and shown, in report, diff and script. */
#pragma once

#include "host/cli/flags/flags.h"
#include "host/session/stack_options.h"

extern const struct flag stack_flag_table[]; /* Their settings are a struct stack_options. */

flag_parser flag_set_regex; /* GRegex *, which the settings own */

/* Frees what the flags have allocated. */
void stack_flags_deinit(struct stack_options *stacks);
