/* The tables for arm64 guests. */
#pragma once

#include "guest/arch/arm64/bpf/registers.h"
#include "guest/arch/guest_arch.h"

extern const struct guest_arch arm64_guest_arch;
extern const struct linux_arch arm64_linux_arch;
