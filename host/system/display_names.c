#include "host/system/display_names.h"

#include "host/system/procfs.h"

#include <string.h>

struct parsing {
	int32_t pid;
	bool is_own;
	char *name;
};

static void start_element(GMarkupParseContext *context, const char *element, const char **names,
			  const char **values, void *pointer, GError **error)
{
	struct parsing *parsing = pointer;

	for (size_t i = 0; names[i] && !g_markup_parse_context_get_element_stack(context)->next; i++)
		parsing->is_own |=
			g_str_equal(names[i], "pid") && g_ascii_strtoll(values[i], NULL, 10) == parsing->pid;
}

static void read_text(GMarkupParseContext *context, const char *text, gsize size, void *pointer,
		      GError **error)
{
	const GSList *elements = g_markup_parse_context_get_element_stack(context);
	struct parsing *parsing = pointer;

	if (parsing->is_own && !parsing->name && size && elements->next &&
	    g_str_equal(elements->data, "nova:name") && g_str_equal(elements->next->data, "nova:instance"))
		parsing->name = g_strndup(text, size);
}

char *display_name_parse(int32_t pid, const char *xml)
{
	static const GMarkupParser parser = { .start_element = start_element, .text = read_text };
	struct parsing parsing = { pid };
	g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&parser, 0, &parsing, NULL);

	g_markup_parse_context_parse(context, xml, -1, NULL);
	return parsing.name;
}

char *display_name_find(int32_t pid, const char *name)
{
	g_autofree char *xml =
		name && !strchr(name, '/') ? procfs_read(NULL, "/run/libvirt/qemu/%s.xml", name) : NULL;

	return xml ? display_name_parse(pid, xml) : NULL;
}
