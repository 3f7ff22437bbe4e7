/* Whether a host's samples can be believed on their guest's privilege level. */
#pragma once

#include <stdbool.h>

/*
 * Before Linux 6.7 an x86 host reports the privilege level that the guest had at some earlier exit
 * (547c91929f43). @arch and @release are as uname gives them. A host that does not say, with NULL, is not
 * believed.
 */
bool guest_mode_is_stale(const char *arch, const char *release);
bool guest_mode_is_stale_here(void);
