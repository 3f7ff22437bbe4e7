/*
 * libvirt's domains. Nothing here changes a domain, and the connection is read-only. A libvirt that does not
 * answer in time fails with ETIMEDOUT, and leaves a thread waiting for it.
 */
#pragma once

#include "guestmount/domain_xml.h"

/* @uri may be NULL, for libvirt's default. @spelling is a name, a UUID or an id. */
struct error *domain_find(const char *uri, const char *spelling, struct domain **ret);
/* The domain whose QEMU has this -name, which may be NULL, and this -uuid. */
struct error *domain_find_running(const char *uri, const char *name, const char *uuid, struct domain **ret);

/* The names of all domains. @ret_uri, unless it is NULL, gets the URI that answered. */
struct error *domains_list(const char *uri, char **ret_uri, GPtrArray **ret);
