/* The notes that let a recording be reported without its host's files or its guests. */
#pragma once

#include "host/machine/machine_notes.h"
#include "host/names/names.h"

/* Names every location, and appends to @notes what the recording does not yet have. Warns of guests with no
 * symbols. */
void names_export(struct names *names, const struct locations *locations, struct table_numbers *tables,
		  const struct warnings *warnings, GPtrArray *notes);
