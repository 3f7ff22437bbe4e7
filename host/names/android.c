#include "host/names/android.h"

#include "host/arch/arch.h"

static char *system_library(const struct android_paths *android, const char *library)
{
	const char *arch = arch_android_name(android->abi);

	if (!arch || !android->ndk || !android->platform)
		return NULL;
	return g_strdup_printf("%s/platforms/%s/arch-%s/usr/lib/%s", android->ndk, android->platform, arch,
			       library);
}

char *android_local_path(const struct android_paths *android, const char *recorded)
{
	g_autofree char *path = NULL;

	if (!android->abi)
		return NULL;
	if (g_str_has_prefix(recorded, "/data/app-lib/"))
		path = g_build_filename(android->apk ? android->apk : "", "libs", android->abi,
					strrchr(recorded, '/') + 1, NULL);
	else if (g_str_has_prefix(recorded, "/system/lib/"))
		path = system_library(android, strrchr(recorded, '/') + 1);
	return path ? g_canonicalize_filename(path, NULL) : NULL;
}
