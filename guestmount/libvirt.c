#include "guestmount/libvirt.h"

#include "host/base/suggest.h"

#include <stdlib.h>

enum {
	MOST_NAMES_LISTED = 10
};

static void keep_quiet(void *context, virErrorPtr error)
{
}

struct error *libvirt_error(const struct libvirt *libvirt, const char *what)
{
	return error_new("%s: %s", what, VIRT(libvirt, virGetLastErrorMessage)());
}

GPtrArray *libvirt_list_domains(const struct libvirt *libvirt)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	g_autofree virDomainPtr *all = NULL;
	int count = VIRT(libvirt, virConnectListAllDomains)(libvirt->connection, &all, 0);

	for (int i = 0; i < count; i++) {
		g_ptr_array_add(names, g_strdup(VIRT(libvirt, virDomainGetName)(all[i])));
		VIRT(libvirt, virDomainFree)(all[i]);
	}
	return names;
}

static struct error *explain_no_domain(const struct libvirt *libvirt, const char *spelling)
{
	g_autoptr(GPtrArray) names = libvirt_list_domains(libvirt);
	g_autoptr(GString) list = g_string_new(NULL);
	g_autofree char *uri = VIRT(libvirt, virConnectGetURI)(libvirt->connection),
			*suggestion = suggest_text(spelling, names);

	for (size_t i = 0; i < names->len && i <= MOST_NAMES_LISTED; i++)
		g_string_append_printf(list, "%s%s", i ? ", " : "",
				       i < MOST_NAMES_LISTED ? (const char *)names->pdata[i] : "...");
	return error_new("%s has no domain \"%s\"%s; it has %s", uri, spelling, suggestion,
			 names->len ? list->str : "none (try sudo, or --connect)");
}

struct error *libvirt_connect(struct libvirt *libvirt, const char *uri, bool writable)
{
	TRY(library_load("libvirt.so.0", "libvirt0", &libvirt->library));
	VIRT(libvirt, virSetErrorFunc)(NULL, keep_quiet);
	libvirt->connection =
		writable ? VIRT(libvirt, virConnectOpen)(uri) : VIRT(libvirt, virConnectOpenReadOnly)(uri);
	return libvirt->connection ? NULL : libvirt_error(libvirt, "cannot connect to libvirt");
}

/* Like virsh, it tries @domain as an id, then as a UUID, then as a name. */
struct error *libvirt_init(struct libvirt *libvirt, const char *uri, bool writable, const char *domain)
{
	guint64 id;

	TRY(libvirt_connect(libvirt, uri, writable));
	if (g_ascii_string_to_unsigned(domain, 10, 0, INT_MAX, &id, NULL))
		libvirt->domain = VIRT(libvirt, virDomainLookupByID)(libvirt->connection, (int)id);
	if (!libvirt->domain && g_uuid_string_is_valid(domain))
		libvirt->domain = VIRT(libvirt, virDomainLookupByUUIDString)(libvirt->connection, domain);
	if (!libvirt->domain)
		libvirt->domain = VIRT(libvirt, virDomainLookupByName)(libvirt->connection, domain);
	return libvirt->domain ? NULL : explain_no_domain(libvirt, domain);
}

void libvirt_deinit(struct libvirt *libvirt)
{
	if (libvirt->domain)
		VIRT(libvirt, virDomainFree)(libvirt->domain);
	if (libvirt->connection)
		VIRT(libvirt, virConnectClose)(libvirt->connection);
}
