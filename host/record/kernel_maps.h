/*
 * The map records from which perf learns where kernels and modules are. kvmprof has notes for that.
 *
 * perf kvm gives a guest's records to that guest. Plain perf gives them to the host, whose samples they would
 * then misname. So each is followed by the removal of a host's symbol at its address: for plain perf that
 * removes the guest's map again, and for perf kvm it finds nothing. Both hold only while the host has no map
 * there, so the host's records wait until the guests that already run have been described.
 */
#pragma once

#include "host/perfdata/record.h"
#include "host/symbols/kernel/kernel_symbols.h"

/* What perf calls the kernel of a machine. The caller frees it. */
char *kernel_maps_name(int32_t machine_pid);

void kernel_maps_put_text(const struct event *event, int32_t machine_pid, const struct kernel_symbols *kernel,
			  GByteArray *out);
void kernel_maps_put_modules(const struct event *event, int32_t machine_pid,
			     const struct kernel_symbols *kernel, GByteArray *out);

/* Goes before any guest's record. Without a table of build ids, perf takes the first kernel for the host's.
 */
void kernel_maps_put_placeholder(const struct event *event, GByteArray *out);
