#include "guestmount/domains.h"

#include "guestmount/libvirt.h"
#include "host/base/thread.h"

#include <errno.h>

enum {
	ANSWER_SECONDS = 10,
	OPTIONAL_ANSWER_SECONDS = 3, /* For the domain of a running VM, which a recording can do without. */
};

/* libvirt's calls have no timeout, so they are made on a thread, which shares this with whoever waits. */
struct query {
	struct error *(*run)(struct query *query);
	char *uri, *spelling;
	GAsyncQueue *done;

	struct error *error;
	struct domain *domain;
	GPtrArray *names;
	char *answering_uri;
};

static void query_clear(void *pointer)
{
	struct query *query = pointer;

	g_free(query->uri);
	g_free(query->spelling);
	g_async_queue_unref(query->done);
	error_destroy(query->error);
	domain_release(&query->domain);
	g_clear_pointer(&query->names, g_ptr_array_unref);
	g_free(query->answering_uri);
}

static void query_destroy(struct query *query)
{
	g_atomic_rc_box_release_full(query, query_clear);
}
DEFINE_RELEASE(query)

static struct query *query_create(struct error *(*run)(struct query *), const char *uri, const char *spelling)
{
	struct query *query = g_atomic_rc_box_new(struct query);

	*query = (struct query){ run, g_strdup(uri), g_strdup(spelling), g_async_queue_new() };
	return query;
}

static void *run_query(void *pointer)
{
	SCOPED(query_release) struct query *query = pointer;

	query->error = query->run(query);
	g_async_queue_push(query->done, query);
	return NULL;
}

static struct error *ask(struct query *query, unsigned seconds)
{
	GThread *thread = thread_start("libvirt", run_query, g_atomic_rc_box_acquire(query));

	if (!g_async_queue_timeout_pop(query->done, (guint64)seconds * G_USEC_PER_SEC)) {
		g_thread_unref(thread);
		return error_from_errno(ETIMEDOUT, "libvirt did not answer within %u s", seconds);
	}
	g_thread_join(thread);
	return TAKE(query->error);
}

static char *find_volume(void *context, const char *pool_name, const char *name)
{
	const struct libvirt *libvirt = context;
	virStoragePoolPtr pool = VIRT(libvirt, virStoragePoolLookupByName)(libvirt->connection, pool_name);
	virStorageVolPtr volume = pool ? VIRT(libvirt, virStorageVolLookupByName)(pool, name) : NULL;
	char *path = volume ? VIRT(libvirt, virStorageVolGetPath)(volume) : NULL;

	if (volume)
		VIRT(libvirt, virStorageVolFree)(volume);
	if (pool)
		VIRT(libvirt, virStoragePoolFree)(pool);
	return path;
}

static struct error *read_domain(struct query *query)
{
	SCOPED(libvirt_deinit) struct libvirt libvirt = { 0 };

	TRY(libvirt_init(&libvirt, query->uri, false, query->spelling));
	g_autofree char *xml = VIRT(&libvirt, virDomainGetXMLDesc)(libvirt.domain, 0);
	if (!xml)
		return libvirt_error(&libvirt, "cannot read the domain's XML");
	query->domain = g_new0(struct domain, 1);
	query->domain->running = VIRT(&libvirt, virDomainIsActive)(libvirt.domain) == 1;
	return domain_parse_xml(xml, &(struct volume_finder){ find_volume, &libvirt }, query->domain);
}

static struct error *find_within(unsigned seconds, const char *uri, const char *spelling, struct domain **ret)
{
	SCOPED(query_release) struct query *query = query_create(read_domain, uri, spelling);

	TRY(ask(query, seconds));
	*ret = TAKE(query->domain);
	return NULL;
}

struct error *domain_find(const char *uri, const char *spelling, struct domain **ret)
{
	return find_within(ANSWER_SECONDS, uri, spelling, ret);
}

struct error *domain_find_running(const char *uri, const char *name, const char *uuid, struct domain **ret)
{
	SCOPED(domain_release) struct domain *named = NULL;
	SCOPED(error_release)
	struct error *err = name ? find_within(OPTIONAL_ANSWER_SECONDS, uri, name, &named) : NULL;

	if (err && error_code(err) == ETIMEDOUT)
		return TAKE(err);
	if (!named || g_ascii_strcasecmp(*named->hwuuid ? named->hwuuid : named->uuid, uuid) != 0)
		return find_within(OPTIONAL_ANSWER_SECONDS, uri, uuid, ret);
	*ret = TAKE(named);
	return NULL;
}

static struct error *read_names(struct query *query)
{
	SCOPED(libvirt_deinit) struct libvirt libvirt = { 0 };

	TRY(libvirt_connect(&libvirt, query->uri, false));
	query->answering_uri = VIRT(&libvirt, virConnectGetURI)(libvirt.connection);
	query->names = libvirt_list_domains(&libvirt);
	return NULL;
}

struct error *domains_list(const char *uri, char **ret_uri, GPtrArray **ret)
{
	SCOPED(query_release) struct query *query = query_create(read_names, uri, NULL);

	TRY(ask(query, ANSWER_SECONDS));
	if (ret_uri)
		*ret_uri = TAKE(query->answering_uri);
	*ret = TAKE(query->names);
	return NULL;
}
