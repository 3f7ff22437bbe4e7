#include "host/symbols/demangle.h"

#include <demangle.h>
#include <glib.h>
#include <string.h>

char *demangle_name(const char *name)
{
	if (!g_str_has_prefix(name, "_Z") && !g_str_has_prefix(name, "_R"))
		return g_strdup(name);
	size_t length = strcspn(name, "@"); /* @plt, or a symbol version. */
	g_autofree char *mangled = g_strndup(name, length);
	g_autofree char *plain = cplus_demangle(mangled, DMGL_AUTO);
	return plain ? g_strconcat(plain, name + length, NULL) : g_strdup(name);
}
