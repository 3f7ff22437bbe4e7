#include "host/names/sources.h"

#include <errno.h>
#include <string.h>

/* A VM's name must not lead to another VM's directory, or out of the tree. */
static bool is_usable_name(const char *name)
{
	return name && name[strspn(name, "0123456789")] && name[strspn(name, ".")] && !strchr(name, '/');
}

struct error *sources_enter_guest(const struct symbol_sources *sources, int32_t pid, const char *name,
				  struct file_source **ret)
{
	const struct file_source *tree = sources->guestmount;
	g_autofree char *number = g_strdup_printf("%d", pid);
	const char *entries[] = { number, is_usable_name(name) ? name : NULL };

	*ret = NULL;
	for (size_t i = 0; tree && !*ret && i < G_N_ELEMENTS(entries) && entries[i]; i++) {
		SCOPED(error_release) struct error *err = tree->methods->enter(tree, entries[i], ret);
		if (err && error_code(err) != ENOENT)
			return TAKE(err);
	}
	return NULL;
}
