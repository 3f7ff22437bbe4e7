/* Tells the guests that run their hypervisor's own code from those with an operating system. */
#pragma once

#include "host/machine/locations.h"
#include "host/names/sources.h"

/*
 * Sets is_test_program on each such guest, once all samples are in. With @forced (--guest-code) it is enough
 * that a guest shows no sign of a kernel.
 */
void recognise_test_programs(const struct locations *locations, const struct symbol_sources *sources,
			     bool forced);
