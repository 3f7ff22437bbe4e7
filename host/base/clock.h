/* The monotonic clock. Do not read it inside MIN() or MAX(), which would read it twice. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <time.h>

#define SECOND_NS UINT64_C(1000000000)

static inline uint64_t now_ns(void)
{
	return (uint64_t)g_get_monotonic_time() * 1000;
}

static inline uint64_t now_or_later_ns(uint64_t time_ns)
{
	uint64_t now = now_ns();

	return MAX(time_ns, now);
}

static inline struct timespec timespec_from_ns(uint64_t time_ns)
{
	return (struct timespec){ (time_t)(time_ns / SECOND_NS), (long)(time_ns % SECOND_NS) };
}

/* 0 once the time has come. */
static inline uint64_t time_until_ns(uint64_t time_ns)
{
	uint64_t now = now_ns();

	return time_ns - MIN(time_ns, now);
}
