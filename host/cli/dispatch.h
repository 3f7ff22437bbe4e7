/* A word that chooses among commands: the first of a command line, or the one after "stat". */
#pragma once

#include "host/cli/flags/leading_flags.h"

struct command {
	const char *name, *help;
	int (*run)(char **argv);
	unsigned leading_use; /* enum leading_use */
};

struct command_set {
	const char *parent; /* The word before, or NULL for the first. */
	const char *synopsis, *description;
	const struct command *commands; /* Ends with one whose name is NULL. */
};

/* Runs the command that the whole command line @argv names, and returns its exit status. The command finds
 * the flags that came before its name behind it. */
int command_set_run(const struct command_set *set, char **argv);
