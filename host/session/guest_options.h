/* Which running guests are wanted, and how they may be read. */
#pragma once

#include "host/base/warnings.h"

#include <stdbool.h>

struct guest_options {
	GPtrArray *domains; /* As the user spelt them. */
	const char *uri;
	bool agent, no_memory;
};

/* Appends each domain's vm_key() to @keys, and warns of the domains that are not running. */
struct error *guest_options_find_domains(const struct guest_options *options, const struct warnings *warnings,
					 GPtrArray *keys);
/* The pids of the hypervisors of those domains or, without any domain, of all VMs. */
struct error *guest_options_find_vms(const struct guest_options *options, const struct warnings *warnings,
				     GArray **ret);
