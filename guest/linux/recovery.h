/* OLD: for guest/vm/tracer.c. */
#pragma once

#include "guest/arch/x86_64/recovery.h"
