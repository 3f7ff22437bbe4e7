/* The kinds of guest that have no operating system. */
#pragma once

#include "guest/system.h"

/* A guest that runs its hypervisor's own code at the hypervisor's addresses, as a KVM selftest's does. */
extern const struct guest_system test_program_system;
/* A guest that is one ELF file, which a flag or its hypervisor's command line names. */
extern const struct guest_system elf_guest_system;
