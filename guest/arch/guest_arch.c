#include "guest/arch/guest_arch.h"

#include "guest/arch/arm64/arm64.h"
#include "guest/arch/x86_64/x86_64.h"
#include "host/arch/arch.h"

#include <elf.h>

/* On a host with no table of its own, x86-64's finds no kernel, and the error names the architecture. */
const struct guest_arch *guest_arch_native(void)
{
	return arch_running()->elf_machine == EM_AARCH64 ? &arm64_guest_arch : &x86_64_guest_arch;
}
