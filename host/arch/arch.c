#include "host/arch/arch.h"

#include "host/arch/arm64/arm64.h"
#include "host/arch/x86/x86.h"

#include <elf.h>
#include <fnmatch.h>
#include <glib.h>
#include <string.h>
#include <sys/utsname.h>

static const char *const no_names[] = { NULL };

/* 32-bit Arm. Bit 0 of a symbol marks Thumb code. */
static const struct arch arch_arm = { no_names, EM_ARM, .symbol_mode_bits = 1, .kvm_modules = no_names };

/* The image area is also RISC-V's. On the rest no kernel code lies there, so it refutes nothing. */
static const struct arch arch_unknown = {
	.names = no_names,
	.elf_machine = EM_NONE,
	.kernel_image_start = 0xffffffff80000000,
	.kernel_image_end = 0xffffffffc0000000,
	.kaslr_step = 2 << 20,
	.kvm_modules = no_names,
};

const struct arch *const arch_list[] = { &arch_x86_64, &arch_i386, &arch_arm64, &arch_arm, NULL };

const struct arch *arch_named(const char *name)
{
	if (!name)
		return &arch_x86_64;
	for (const struct arch *const *arch = arch_list; *arch; arch++) {
		for (const char *const *pattern = (*arch)->names; *pattern; pattern++) {
			if (!fnmatch(*pattern, name, 0))
				return *arch;
		}
	}
	return &arch_unknown;
}

const struct arch *arch_of_elf(unsigned elf_machine)
{
	for (const struct arch *const *arch = arch_list; *arch; arch++) {
		if ((*arch)->elf_machine == elf_machine)
			return *arch;
	}
	return &arch_unknown;
}

const struct arch *arch_running(void)
{
#if defined(__x86_64__)
	return &arch_x86_64;
#elif defined(__i386__)
	return &arch_i386;
#elif defined(__aarch64__)
	return &arch_arm64;
#else
	return &arch_unknown;
#endif
}

bool arch_guest_mode_is_stale(const struct arch *arch, const char *release)
{
	return arch->guest_mode_fixed_in && (!release || strverscmp(release, arch->guest_mode_fixed_in) < 0);
}

bool guest_mode_is_stale_here(void)
{
	struct utsname host;

	return arch_guest_mode_is_stale(arch_running(), uname(&host) ? NULL : host.release);
}

const char *arch_android_name(const char *abi)
{
	static const char *const names[] = { "arm", "mips", "x86" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		if (g_str_has_prefix(abi, names[i]))
			return names[i];
	}
	return NULL;
}
