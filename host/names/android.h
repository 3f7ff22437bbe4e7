/* Where the NDK and an app's build keep the libraries that an Android device has mapped. */
#pragma once

#include "host/names/sources.h"

/* The absolute path of the copy of @recorded on this machine, which the caller frees, or NULL. */
char *android_local_path(const struct android_paths *android, const char *recorded);
