/* A Linux guest's kernel files, from the answers of its agent. A silent agent fails with ETIMEDOUT. */
#pragma once

#include "guest/worker/link.h"
#include "host/symbols/kernel/kernel_files.h"

/* A snapshot of proc/kallsyms, proc/modules, proc/version and sys/kernel/notes. */
struct error *agent_files_read(struct link *link, struct file_source **ret);

struct error *agent_files_parse(const struct file_source *files, const struct warnings *warnings,
				struct kernel_symbols **ret);

/* When the guest booted, on the link's clock. 0 if that is not known, or was before the host did. */
uint64_t agent_files_boot_time(struct link *link);

/* Text that differs for each boot of the guest. The caller frees it. */
struct error *agent_files_boot_id(struct link *link, char **ret);
