/* Going away: include host/arch/arch.h. */
#pragma once

#include "host/arch/arch.h"
