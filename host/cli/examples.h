/* The examples that end each command's help, and so its manual page. */
#pragma once

#include <stdio.h>

/* @command is as in "stat report", or "" for kvmprof itself. */
void examples_print(const char *command, FILE *out);
