#include "guestmount/drives.h"

enum {
	MOST_PARAMETERS = 16
};

static char *find_no_volume(void *context, const char *pool, const char *volume)
{
	return NULL;
}

static bool read_counters(const struct libvirt *libvirt, virDomainPtr domain, struct drive *drive)
{
	const struct {
		const char *name;
		uint64_t *place;
	} counters[] = { { VIR_DOMAIN_BLOCK_STATS_READ_REQ, &drive->requests[0] },
			 { VIR_DOMAIN_BLOCK_STATS_WRITE_REQ, &drive->requests[1] },
			 { VIR_DOMAIN_BLOCK_STATS_FLUSH_REQ, &drive->requests[2] },
			 { VIR_DOMAIN_BLOCK_STATS_READ_BYTES, &drive->bytes[0] },
			 { VIR_DOMAIN_BLOCK_STATS_WRITE_BYTES, &drive->bytes[1] },
			 { VIR_DOMAIN_BLOCK_STATS_READ_TOTAL_TIMES, &drive->busy_ns[0] },
			 { VIR_DOMAIN_BLOCK_STATS_WRITE_TOTAL_TIMES, &drive->busy_ns[1] },
			 { VIR_DOMAIN_BLOCK_STATS_FLUSH_TOTAL_TIMES, &drive->busy_ns[2] } };
	virTypedParameter parameters[MOST_PARAMETERS];
	int count = MOST_PARAMETERS;

	if (VIRT(libvirt, virDomainBlockStatsFlags)(domain, drive->target, parameters, &count, 0))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
		long long value = 0;
		VIRT(libvirt, virTypedParamsGetLLong)(parameters, count, counters[i].name, &value);
		*counters[i].place = (uint64_t)MAX(value, 0);
	}
	return true;
}

/* Takes @handle over, which may be NULL. Returns NULL unless it is the domain with @uuid. */
static GArray *read_domain(const struct libvirt *libvirt, virDomainPtr handle, const char *uuid)
{
	g_autofree char *xml = handle ? VIRT(libvirt, virDomainGetXMLDesc)(handle, 0) : NULL;
	SCOPED(domain_release) struct domain *domain = g_new0(struct domain, 1);
	bool is_found =
		xml &&
		!error_discard(domain_parse_xml(xml, &(struct volume_finder){ find_no_volume }, domain)) &&
		!g_ascii_strcasecmp(*domain->hwuuid ? domain->hwuuid : domain->uuid, uuid);

	for (guint i = is_found ? domain->drives->len : 0; i--;) {
		if (!read_counters(libvirt, handle, &g_array_index(domain->drives, struct drive, i)))
			g_array_remove_index(domain->drives, i);
	}
	if (handle)
		VIRT(libvirt, virDomainFree)(handle);
	return is_found ? TAKE(domain->drives) : NULL;
}

struct error *drives_read(const struct libvirt *connected, const char *name, const char *uuid, GArray **ret)
{
	virConnectPtr connection = connected->connection;

	*ret = name ? read_domain(connected, VIRT(connected, virDomainLookupByName)(connection, name), uuid)
		    : NULL;
	if (!*ret)
		*ret = read_domain(connected, VIRT(connected, virDomainLookupByUUIDString)(connection, uuid),
				   uuid);
	return *ret ? NULL : error_new("libvirt does not know the domain");
}
