#include "guest/arch/guest_arch.h"

#include "guest/arch/x86_64/x86_64.h"

/* There is one table so far. On another host it finds no kernel, and the error names the architecture. */
const struct guest_arch *guest_arch_native(void)
{
	return &x86_64_guest_arch;
}
