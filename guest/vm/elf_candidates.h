/* The files that a VM's guest may be: that of --guest-elf, and those that its hypervisor's command line
 * names. */
#pragma once

#include "host/base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct elf_candidates {
	int32_t pid;
	uid_t owner; /* The hypervisor's. */
	GPtrArray *paths; /* Absolute. The first is the flag's, or NULL. */
};

/* It opens none of them. @command, which may be NULL, stands in for a hypervisor that has ended already. */
void elf_candidates_init(struct elf_candidates *candidates, int32_t pid, const char *given,
			 char *const *command);
void elf_candidates_deinit(struct elf_candidates *candidates);

/* Fails unless it is an ELF file that is the hypervisor's own or anyone's to read. */
struct error *elf_candidates_open(const struct elf_candidates *candidates, uint64_t index, int *ret);
