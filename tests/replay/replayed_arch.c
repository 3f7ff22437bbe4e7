#include "tests/replay/replayed_arch.h"

#include "host/arch/arch.h"

static const struct arch *replayed;

const struct arch *replayed_arch_get(void) __asm__("__wrap_arch_running");

const struct arch *replayed_arch_get(void)
{
	return replayed;
}

void replayed_arch_set(const char *name)
{
	replayed = arch_named(name);
}
