#include "guest/linux/system.h"
#include "guest/testprog/system.h"

const struct guest_system *const guest_systems[] = { &linux_system, &test_program_system, &elf_guest_system,
						     NULL };
