/* The flags that pick running guests, and say how they may be read. */
#pragma once

#include "host/cli/flags/flags.h"
#include "host/session/guest_options.h"

/* Its settings are a struct guest_options. */
extern const struct flag guest_flag_table[];
