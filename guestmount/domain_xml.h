/* What a libvirt domain's XML says of it and of its disks. */
#pragma once

#include "guestmount/disk.h"

#include <stdint.h>

/* One of a domain's disks as its hypervisor counts it. */
struct drive {
	char target[32];
	uint64_t request_limits[3],
		byte_limits[3]; /* For a second, or 0: of reads, of writes, and of both. */
	uint64_t requests[3], bytes[3],
		busy_ns[3]; /* Of reads, writes and flushes. The XML does not have them. */
};

struct domain {
	char *name;
	char uuid[37];
	char hwuuid[37]; /* Or empty. QEMU gets it in place of @uuid, and clones share it. */
	bool running, is_kvm;
	uint64_t memory_bytes;
	GPtrArray *disks; /* struct disk: those that can be read. */
	GArray *drives; /* struct drive: all of them. */
	char *skipped; /* A sentence that names the others and says why, or NULL. */
	bool skips_boot_disk;
};

void domain_destroy(struct domain *domain);
DEFINE_RELEASE(domain)

struct volume_finder {
	/* The path of a storage pool's volume, or NULL. The caller frees it. */
	char *(*find)(void *context, const char *pool, const char *volume);
	void *context;
};

struct error *domain_parse_xml(const char *xml, const struct volume_finder *volumes, struct domain *domain);
