/* Adds a live interval to the metrics. */
#pragma once

#include "host/output/metrics.h"
#include "host/session/live.h"

/* Both profiles of @interval must have been selected from, with @filter. */
void metrics_add_interval(struct metrics *metrics, const struct live_interval *interval,
			  const struct filter *filter);
