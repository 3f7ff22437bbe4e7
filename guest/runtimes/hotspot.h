/* A JVM's perf map is a snapshot, and its code cache moves on. This asks the cache itself. */
#pragma once

#include "guest/unwind/address_space.h"

bool hotspot_is_in(const struct guest_file *file);
/* Whether a block of the code cache is in use for code with just this extent. */
bool hotspot_has_code(const struct address_space *space, uint64_t start, uint64_t end);
