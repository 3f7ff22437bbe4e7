/* A connection to libvirt, which is loaded on first use. */
#pragma once

#include "host/base/library.h"

#include <libvirt/libvirt.h>
#include <libvirt/virterror.h>
#include <stdbool.h>

struct libvirt {
	void *library;
	virConnectPtr connection;
	virDomainPtr domain;
};

#define VIRT(libvirt, function) LIBRARY_CALL((libvirt)->library, function)

/* Connects, and looks the domain up by its name, UUID or id. @libvirt starts as zeros. */
struct error *libvirt_init(struct libvirt *libvirt, const char *uri, bool writable, const char *domain);
/* Only connects. */
struct error *libvirt_connect(struct libvirt *libvirt, const char *uri, bool writable);
void libvirt_deinit(struct libvirt *libvirt);

/* The names of all domains, running or not. */
GPtrArray *libvirt_list_domains(const struct libvirt *libvirt);

/* What libvirt last complained of on this thread. */
struct error *libvirt_error(const struct libvirt *libvirt, const char *what);
