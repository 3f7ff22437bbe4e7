/* Warnings about what a recorder had to leave out. */
#pragma once

#include "host/analysis/filter.h"

/* Whether @drop is about a machine that @filter shows. */
bool drop_is_shown(const struct drop *drop, const struct filter *filter);

/* A sentence for each cause and VM, or one for a cause that many VMs share. */
void drops_warn(const struct recording *recording, const struct filter *filter,
		const struct warnings *warnings);
