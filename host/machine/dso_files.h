/* Finds the file behind a dso, and makes sure that it is the one that was recorded. */
#pragma once

#include "host/machine/machines.h"
#include "host/machine/sources.h"

/* The error is a whole explanation for the user, with the remedy. */
struct error *dso_file_open(const struct dso *dso, const struct machines *machines,
			    const struct binary_places *places, bool vouched_for, struct binary **ret);
