/*
 * Between kvmprof and the processes that it starts for libguestfs:
 *
 *   kvmprof ── keeper ── server ── QEMU
 *
 * The keeper is kvmprof run again, as "kvmprof guestmount APPLIANCE_FLAG MILLISECONDS LAYER...". A LAYER is a
 * format, after LAYER_TOP if it starts a disk. The keeper only ends the others, which have no privilege. The
 * server answers on APPLIANCE_SOCKET, first for its start and then for each request.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

#define APPLIANCE_FLAG "--keep-appliance"
#define LAYER_TOP '+'

enum {
	APPLIANCE_SOCKET = 3,
	FIRST_LAYER_FD,
	MAX_CHUNK_SIZE = 2 << 20, /* libguestfs's messages hold less than 4 MiB. */
};

struct appliance_request {
	uint32_t wants_listing; /* Of a directory, as names that each end in a NUL. Otherwise a file. */
	char path[PATH_MAX];
};

/* An answer is chunks of data, and then one of another kind. Those of failure hold a message. */
struct appliance_chunk {
	enum appliance_chunk_kind {
		CHUNK_DATA,
		CHUNK_END,
		CHUNK_ABSENT,
		CHUNK_UNSEEN, /* The file is absent, but a link might lead to a file system that is not
				 mounted. */
		CHUNK_FAILURE,
	} kind;
	uint32_t size;
};
