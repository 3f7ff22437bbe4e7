/*
 * The counters and limits of a running domain's disks. These calls wait for libvirt, however long it
 * takes.
 */
#pragma once

#include "guestmount/domain_xml.h"
#include "guestmount/libvirt.h"

/* Of the domain whose QEMU has this -name, which may be NULL, and this -uuid. *@ret holds struct drive. */
struct error *drives_read(const struct libvirt *connected, const char *name, const char *uuid, GArray **ret);
