/* The ways in which a diff's two recordings were not made alike, so that shares differ where the work did
 * not. */
#pragma once

#include "host/output/report/formats.h"

/* An array that owns its texts. */
GPtrArray *diff_mismatches(const struct report *report);
/* Those, and then caveats_list(). */
GPtrArray *diff_warnings(const struct report *report);
