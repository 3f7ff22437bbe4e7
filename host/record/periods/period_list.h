/* Finds the recordings that `record --every` has left in a directory, also those of several hosts. */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/*
 * Adds to @paths, which is to own them, those that may reach into the time between two times of day, or 0.
 * *@ret_has_periods is false if @path is no such directory.
 */
struct error *period_list(const char *path, uint64_t since_ns, uint64_t until_ns, GPtrArray *paths,
			  bool *ret_has_periods);
