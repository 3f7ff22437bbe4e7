/* The names of the kernel's generic hardware, software and cache events, as perf spells them. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

/* Never NULL: an event with no name is "TYPE:0xCONFIG". The caller frees it. */
char *event_name_from_attr(const struct perf_event_attr *attr);

/* Sets the type and config of @attr, if @name is a generic event. */
bool event_name_to_attr(const char *name, struct perf_event_attr *attr);

/* Whether the periods of the event with this name are nanoseconds. */
bool event_is_clock(const char *name);
/* Whether its periods are nanoseconds. */
bool event_is_timed(const char *name);
