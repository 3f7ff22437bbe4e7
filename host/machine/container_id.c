#include "host/machine/container_id.h"

#include "host/base/error.h"

#include <string.h>

enum {
	ID_DIGITS = 64
};

/*
 * Under systemd a runtime calls the cgroup RUNTIME-ID.scope or SLICE:RUNTIME:ID. Otherwise it is the id
 * alone, or RUNTIME-ID. CRI-O's and Podman's monitor has a cgroup of such a name too, but runs outside the
 * container.
 */
static const char *find_id(const char *name)
{
	size_t length = strlen(name) - (g_str_has_suffix(name, ".scope") ? strlen(".scope") : 0);
	const char *id = name + length - MIN(length, ID_DIGITS);

	return strspn(id, "0123456789abcdef") == ID_DIGITS && (id == name || strchr("-:", id[-1])) &&
			       !strstr(name, "conmon-")
		       ? id
		       : NULL;
}

char *container_id_in(const char *cgroup)
{
	g_auto(GStrv) names = g_strsplit(cgroup, "/", -1);
	const char *id = NULL;

	for (char **name = names; *name; name++)
		id = find_id(*name) ? find_id(*name) : id;
	return g_strndup(id, ID_DIGITS);
}
