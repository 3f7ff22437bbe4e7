/* A guest's disk: an image file or block device, with the chain of images that back it. */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>

/* The format is always stated: a guest could make its raw disk look like a qcow2 that is backed by a host
 * file. */
struct disk {
	char *path, *format;
	struct disk *backing; /* Owned, or NULL. */
	bool ends_chain; /* libvirt says that nothing backs it, whatever its header says. */
};

struct disk *disk_create(const char *path, const char *format);
void disk_destroy(struct disk *disk); /* Accepts NULL. */
DEFINE_RELEASE(disk)

/* "IMAGE" or "IMAGE,format=FORMAT".
 * Without one, the name's ending tells qcow2, vmdk and the like from raw. */
struct error *disk_parse(const char *spelling, struct disk **ret);

enum {
	QCOW2_BACKING_NAME_SIZE_AT = 16
};

/* One image of a chain, open for reading. No lock is taken on it. */
struct disk_layer {
	int fd;
	char format[16];
	bool is_top; /* It starts a disk. The layers that follow, up to the next top, back it. */
};

/* An array of struct disk_layer that closes them. */
GArray *disk_layers_create(void);
/* Appends the chain of @disk. Where libvirt has not given it, qcow2 headers do, if they state each format. */
struct error *disk_open(const struct disk *disk, GArray *layers);

/* Text that changes whenever one of the layers is written. The caller frees it. */
char *disk_layers_version(const GArray *layers);
