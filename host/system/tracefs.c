#include "host/system/tracefs.h"

#include "host/perfdata/tracing/tracing.h"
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

struct trace_format *tracefs_format(const char *name)
{
	g_autofree char *text = read_event_file(name, "format");
	g_autofree char *system = g_strndup(name, strcspn(name, ":"));

	return text ? trace_format_create(system, cursor_make(text, strlen(text), false)) : NULL;
}

static void format_clear(void *pointer)
{
	struct tracepoint_format *format = pointer;
	g_free(format->system);
	g_free(format->format);
}

void tracefs_describe(const struct event_list *events, GByteArray *out)
{
	g_autoptr(GArray) formats = g_array_new(FALSE, FALSE, sizeof(struct tracepoint_format));

	g_array_set_clear_func(formats, format_clear);
	for (uint32_t i = 0; i < events->events->len; i++) {
		const struct event *event = event_list_at(events, i);
		char *text = event->attr.type == PERF_TYPE_TRACEPOINT ? read_event_file(event->name, "format")
								      : NULL;
		if (text)
			g_array_append_vals(formats,
					    &(struct tracepoint_format){
						    g_strndup(event->name, strcspn(event->name, ":")), text },
					    1);
	}
	if (!formats->len)
		return;
	g_autofree char *page = procfs_read(NULL, "%s/header_page", events_directory());
	g_autofree char *event = procfs_read(NULL, "%s/header_event", events_directory());
	tracing_encode(out, page ? page : "", event ? event : "", (struct tracepoint_format *)formats->data,
		       formats->len);
}
