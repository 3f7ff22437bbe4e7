/* A sample or an exit as a few integers. */
#pragma once

#include <stdint.h>

struct attributed {
	uint32_t thread, location, callers, event, cpu;
	uint32_t task; /* The number of the guest's task, or 0. */
	uint32_t cause; /* An exit's, from 1. A sample has 0 or SOME_CAUSE. */
	uint32_t details; /* See details.h. */
};

#define SOME_CAUSE UINT32_MAX /* The host was handling an exit. */
#define NO_LOCATION UINT32_MAX /* For a row that is a whole thread. */
