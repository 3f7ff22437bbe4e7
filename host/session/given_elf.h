/* The file that --guest-elf names, or that --guestvmlinux does if it is no kernel. */
#pragma once

#include "host/names/sources.h"

/* @flag is FILE[@ADDRESS], or NULL. *@vmlinux becomes NULL if it is taken in its place. */
struct error *given_elf_init(struct given_elf *given, const char *flag, const char **vmlinux);
void given_elf_deinit(struct given_elf *given);
