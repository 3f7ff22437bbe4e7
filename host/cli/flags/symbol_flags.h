/* The flags that say where names come from. */
#pragma once

#include "host/cli/flags/flags.h"
#include "host/session/opened_sources.h"

extern const struct flag symbol_flag_table[]; /* Their settings are a struct source_options. */

/* Frees what the flags have allocated. */
void symbol_flags_deinit(struct source_options *options);
