/* This thread's own capabilities. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

/* Whether @capability, such as CAP_KILL, is effective. */
bool capability_is_held(unsigned capability);
