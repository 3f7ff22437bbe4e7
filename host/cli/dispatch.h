/* A word that chooses among commands: the first of a command line, or the one after "stat". */
#pragma once

#include <stddef.h>

struct command {
	const char *name, *help;
	int (*run)(char **argv);
};

struct command_set {
	const char *parent; /* The word before, or NULL for the first. */
	const char *synopsis, *description;
	const struct command *commands; /* Ends with one whose name is NULL. */
};

/* Runs the command that the whole command line @argv names, and returns its exit status. */
int command_set_run(const struct command_set *set, char **argv);
