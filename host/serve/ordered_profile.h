/* A profile that a client waits for. It takes the live intervals that follow, so one after another have no
 * gap. */
#pragma once

#include "host/session/live.h"

struct ordered_profile;

struct ordered_profile *ordered_profile_create(uint32_t seconds);
void ordered_profile_destroy(struct ordered_profile *profile);

/* @interval's profile must have been selected from, with @filter. */
void ordered_profile_add(struct ordered_profile *profile, const struct live_interval *interval,
			 const struct filter *filter);
/* It has its time, or has waited too long for that: a host with no VM has no intervals. */
bool ordered_profile_is_due(const struct ordered_profile *profile);
/* In pprof's format, within the stores' limits. */
GBytes *ordered_profile_finish(struct ordered_profile *profile);
