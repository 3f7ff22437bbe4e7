/*
 * The answer to "kvmprof --complete WORD...", which scripts/completion.bash asks at each Tab. The words are
 * those of a command line, up to and with the one that is being typed, which may be empty.
 *
 * Each line is a word that could replace the last. Instead, the only line may leave the work to the shell:
 * ":files", ":directories", ":pids", or ":command N" where the last N words are another program's.
 */
#pragma once

#include "host/cli/flags/flags.h"

#define COMPLETE_FLAG "--complete"

/* @words are those after the command's name, at least one. The groups' settings are overwritten. */
void completion_print(char **words, const struct usage *usage, const struct flag_group *groups);
