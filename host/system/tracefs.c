#include "host/system/tracefs.h"

#include "host/system/procfs.h"

#include <errno.h>
#include <glob.h>

static const char *events_directory(void)
{
	static const char usual[] = "/sys/kernel/tracing/events",
			  older[] = "/sys/kernel/debug/tracing/events";
	return access(usual, X_OK) && !access(older, X_OK) ? older : usual;
}

struct error *tracefs_match(const char *system, const char *event, GPtrArray **ret)
{
	const char *directory = events_directory();
	g_autofree char *pattern = g_strdup_printf("%s/%s/%s/id", directory, system, event);
	SCOPED(globfree) glob_t found = { 0 };

	if (access(directory, X_OK))
		return error_new("cannot read %s (%s). %s", directory, g_strerror(errno),
				 errno == ENOENT ? "Mount it: mount -t tracefs tracefs /sys/kernel/tracing"
						 : "Run as root");
	if (glob(pattern, 0, NULL, &found))
		return error_new("there is no such tracepoint; %s lists them", directory);
	*ret = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = found.gl_pathv[i] + strlen(directory) + 1;
		g_ptr_array_add(*ret, g_strdelimit(g_strndup(name, strlen(name) - strlen("/id")), "/", ':'));
	}
	return NULL;
}

static char *read_event_file(const char *name, const char *file)
{
	g_auto(GStrv) parts = g_strsplit(name, ":", 3);
	return procfs_read(NULL, "%s/%s/%s/%s", events_directory(), parts[0], parts[1], file);
}

struct error *tracefs_id(const char *name, uint64_t *ret)
{
	g_autofree char *id = read_event_file(name, "id");

	if (!id)
		return error_new("cannot read its id in %s. Run as root", events_directory());
	*ret = g_ascii_strtoull(id, NULL, 10);
	return NULL;
}

char *tracefs_read_format(const char *name)
{
	return read_event_file(name, "format");
}

char *tracefs_read_header(const char *file)
{
	return procfs_read(NULL, "%s/%s", events_directory(), file);
}
