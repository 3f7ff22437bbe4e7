/* Passes the kernel's records on to the file: picks the samples that are wanted, counts them, and stops at a
 * size. */
#pragma once

#include "host/perfdata/writer.h"
#include "host/record/vm_watch.h"

struct intake {
	/* Borrowed. */
	struct event_list *events;
	struct writer *writer;
	struct vm_watch *watch;

	uint64_t size_limit;
	bool full; /* A record did not fit, and none has been taken since. */

	GHashTable *guest_samples; /* A count for each pid. */
	uint64_t host_samples, lost;
};

/* @records are whole, and in this machine's byte order. */
void intake_add(struct intake *intake, const GByteArray *records);
