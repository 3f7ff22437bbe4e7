/* A guest's kernel files through QEMU's guest agent. libvirt marks a domain as tainted once this is used on
 * it. */
#pragma once

#include "host/base/file_source.h"

enum {
	AGENT_TOTAL_SECONDS = 120
};

/* The domain, as domain_find_running() takes it. */
struct agent_address {
	const char *uri, *name, *uuid;
};

/* A snapshot of proc/kallsyms, proc/modules, proc/version and sys/kernel/notes. A hung agent or libvirt costs
 * bounded time, and fails with ETIMEDOUT. */
struct error *agent_snapshot(const struct agent_address *address, struct file_source **ret);

/* Text that differs for each boot of the guest. The caller frees it. */
struct error *agent_boot_id(const struct agent_address *address, char **ret);
