/* Libraries that are slow to load, and are loaded when first needed. They stay loaded. */
#pragma once

#include "host/base/error.h"

#include <dlfcn.h>

/* The error names the Debian @package that has it. */
struct error *library_load(const char *file, const char *package, void **ret);

/* The library's function, with the type that its header declares. */
#define LIBRARY_CALL(library, function) ((__typeof__(function) *)dlsym(library, #function))
