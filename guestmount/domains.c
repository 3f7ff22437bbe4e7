#include "guestmount/domains.h"

#include "guestmount/libvirt.h"

#include <string.h>

struct parsing {
	struct domain *domain;
	bool is_disk; /* The current <disk> is no CD-ROM or floppy. */
	char *path, *format;
};

void domain_destroy(struct domain *domain)
{
	g_free(domain->name);
	g_clear_pointer(&domain->disks, g_ptr_array_unref);
	g_free(domain);
}

static const char *attribute(const char **names, const char **values, const char *wanted)
{
	for (; *names; names++, values++) {
		if (g_str_equal(*names, wanted))
			return *values;
	}
	return NULL;
}

/* Whether the current element is @path, such as "domain/devices/disk". Backing files lie deeper, and do not
 * match. */
static bool is_at(GMarkupParseContext *context, const char *path)
{
	g_autoptr(GString) current = g_string_new(NULL);

	for (const GSList *level = g_markup_parse_context_get_element_stack(context); level;
	     level = level->next)
		g_string_prepend(g_string_prepend(current, current->len ? "/" : ""), level->data);
	return g_str_equal(current->str, path);
}

static void start_element(GMarkupParseContext *context, const char *element, const char **names,
			  const char **values, void *pointer, GError **error)
{
	struct parsing *parsing = pointer;
	const char *file = attribute(names, values, "file"), *device = attribute(names, values, "device");

	if (is_at(context, "domain/devices/disk"))
		parsing->is_disk = !device || g_str_equal(device, "disk") || g_str_equal(device, "lun");
	else if (is_at(context, "domain/devices/disk/driver") && !parsing->format)
		parsing->format = g_strdup(attribute(names, values, "type"));
	else if (is_at(context, "domain/devices/disk/source") && !parsing->path)
		parsing->path = g_strdup(file ? file : attribute(names, values, "dev"));
}

static void end_element(GMarkupParseContext *context, const char *element, void *pointer, GError **error)
{
	struct parsing *parsing = pointer;

	if (!is_at(context, "domain/devices/disk"))
		return;
	if (parsing->is_disk && parsing->path) /* libvirt too takes a disk of no stated format as raw. */
		g_ptr_array_add(parsing->domain->disks,
				disk_create(parsing->path, parsing->format ? parsing->format : "raw"));
	g_clear_pointer(&parsing->path, g_free);
	g_clear_pointer(&parsing->format, g_free);
}

static void read_text(GMarkupParseContext *context, const char *text, gsize size, void *pointer,
		      GError **error)
{
	struct domain *domain = ((struct parsing *)pointer)->domain;
	g_autofree char *value = g_strndup(text, size);

	if (is_at(context, "domain/name") && !domain->name)
		domain->name = TAKE(value);
	else if (is_at(context, "domain/uuid"))
		g_strlcpy(domain->uuid, value, sizeof(domain->uuid));
	else if (is_at(context, "domain/memory")) /* libvirt always writes KiB. */
		domain->memory_bytes = g_ascii_strtoull(value, NULL, 10) << 10;
}

struct error *domain_parse_xml(const char *xml, struct domain *domain)
{
	static const GMarkupParser parser = { start_element, end_element, read_text };
	struct parsing parsing = { domain };
	g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&parser, 0, &parsing, NULL);
	g_autoptr(GError) problem = NULL;

	domain->disks = g_ptr_array_new_with_free_func((GDestroyNotify)disk_destroy);
	g_markup_parse_context_parse(context, xml, -1, &problem);
	g_free(parsing.path);
	g_free(parsing.format);
	return problem || !domain->name
		       ? error_new("cannot read the domain's XML: %s", problem ? problem->message : "no name")
		       : NULL;
}

struct error *domain_find(const char *uri, const char *spelling, struct domain **ret)
{
	SCOPED(libvirt_deinit) struct libvirt libvirt = { 0 };
	SCOPED(domain_release) struct domain *domain = g_new0(struct domain, 1);

	TRY(libvirt_init(&libvirt, uri, false, spelling));
	g_autofree char *xml = VIRT(&libvirt, virDomainGetXMLDesc)(libvirt.domain, 0);
	if (!xml)
		return libvirt_error(&libvirt, "cannot read the domain's XML");
	TRY(domain_parse_xml(xml, domain));
	domain->running = VIRT(&libvirt, virDomainIsActive)(libvirt.domain) == 1;
	*ret = TAKE(domain);
	return NULL;
}

struct error *domains_list(const char *uri, char **ret_uri, GPtrArray **ret)
{
	SCOPED(libvirt_deinit) struct libvirt libvirt = { 0 };

	TRY(libvirt_connect(&libvirt, uri, false));
	if (ret_uri)
		*ret_uri = VIRT(&libvirt, virConnectGetURI)(libvirt.connection);
	*ret = libvirt_list_domains(&libvirt);
	return NULL;
}
