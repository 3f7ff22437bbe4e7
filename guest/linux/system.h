/* A guest that runs Linux. */
#pragma once

#include "guest/system.h"

extern const struct guest_system linux_system;
