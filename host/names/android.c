#include "host/names/android.h"

static char *system_library(const struct android_paths *android, const char *library)
{
	static const char *const architectures[] = { "arm", "mips", "x86" };

	for (size_t i = 0; android->ndk && android->platform && i < G_N_ELEMENTS(architectures); i++) {
		if (g_str_has_prefix(android->abi, architectures[i]))
			return g_strdup_printf("%s/platforms/%s/arch-%s/usr/lib/%s", android->ndk,
					       android->platform, architectures[i], library);
	}
	return NULL;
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
