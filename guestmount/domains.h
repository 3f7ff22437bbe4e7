/* libvirt's domains. Nothing here changes a domain, and the connection is read-only. */
#pragma once

#include "guestmount/disks.h"

#include <stdbool.h>
#include <stdint.h>

struct domain {
	char *name;
	char uuid[37];
	bool running;
	uint64_t memory_bytes;
	GPtrArray *disks; /* struct disk: those that are local files or block devices. */
};

void domain_destroy(struct domain *domain);
DEFINE_RELEASE(domain)

/* @uri may be NULL, for libvirt's default. @spelling is a name, a UUID or an id. */
struct error *domain_find(const char *uri, const char *spelling, struct domain **ret);

/* The names of all domains. @ret_uri, unless it is NULL, gets the URI that answered. */
struct error *domains_list(const char *uri, char **ret_uri, GPtrArray **ret);

/* Reads a domain's name, memory and disks from its XML. */
struct error *domain_parse_xml(const char *xml, struct domain *domain);
