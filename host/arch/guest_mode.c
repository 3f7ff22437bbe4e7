#include "host/arch/guest_mode.h"

#include <glib.h>
#include <string.h>
#include <sys/utsname.h>

bool guest_mode_is_stale(const char *arch, const char *release)
{
	bool is_x86 = !arch || g_str_has_prefix(arch, "x86") || g_pattern_match_simple("i?86", arch);

	return is_x86 && (!release || strverscmp(release, "6.7") < 0);
}

bool guest_mode_is_stale_here(void)
{
	struct utsname host;

	return uname(&host) || guest_mode_is_stale(host.machine, host.release);
}
