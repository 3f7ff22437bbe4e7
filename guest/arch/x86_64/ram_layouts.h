/* How hypervisors lay a PC's RAM out: from address 0 up to the PCI hole, and the rest from 4 GiB on. */
#pragma once

#include "guest/memory/ram.h"

/* See try_ram_layout in struct guest_arch. */
bool pc_try_ram_layout(struct guest_ram *ram, size_t first, size_t variant);
