/*
 * What passes between `kvmprof serve` and its unprivileged HTTP server, as datagrams. All that the server can
 * say is how long a profile it wants.
 */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

enum {
	MOST_PROFILES = 4, /* At once. */
	LONGEST_PROFILE_S = 120,
	METRICS_SLOT = MOST_PROFILES,
};

struct profile_order {
	uint32_t slot, seconds;
};

/* Sends @bytes as a file in memory, for a profile's slot or METRICS_SLOT. It never waits. */
struct error *channel_send_body(int socket, uint32_t slot, const void *bytes, size_t size);
/* False if there is none. The caller closes the file. */
bool channel_receive_body(int socket, uint32_t *ret_slot, int *ret_fd);
