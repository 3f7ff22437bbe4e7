/* A guest that runs its hypervisor's own code at the hypervisor's addresses, as a KVM selftest's does. */
#pragma once

#include "guest/system.h"

extern const struct guest_system test_program_system;
