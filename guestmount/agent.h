/* A guest's kernel files through QEMU's guest agent. libvirt marks a domain as tainted once this is used on
 * it. */
#pragma once

#include "host/base/file_source.h"

enum {
	AGENT_TOTAL_SECONDS = 120
};

/* A snapshot of proc/kallsyms, proc/modules, proc/version and sys/kernel/notes. A hung agent costs bounded
 * time. */
struct error *agent_snapshot(const char *uri, const char *domain, struct file_source **ret);

/* Text that differs for each boot of the guest. The caller frees it. */
struct error *agent_boot_id(const char *uri, const char *domain, char **ret);
