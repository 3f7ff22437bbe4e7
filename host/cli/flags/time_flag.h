/* The value of --time. */
#pragma once

#include "host/base/error.h"
#include "host/session/time_range.h"

/*
 * START,STOP, each optional, as seconds on the recording's clock, +SECONDS into it, or N%. perf's "10%-20%"
 * and "10%/2" are accepted too.
 */
struct error *time_range_parse(const char *text, struct time_range *ret);
/* A date, a time of today or both, in the local zone unless it has one; or a time ago. In ns since 1970. */
struct error *time_of_day_parse(const char *text, uint64_t *ret_ns);
