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
void libvirt_deinit(struct libvirt *libvirt);

/* What libvirt last complained of on this thread. */
struct error *libvirt_error(const struct libvirt *libvirt, const char *what);
