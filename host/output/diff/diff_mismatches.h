/* How a diff's two recordings were made differently, which can move shares though the work is the same. */
#pragma once

#include "host/output/diff/diff_formats.h"

/* An array that owns its texts. */
GPtrArray *diff_mismatches(const struct report *report);
/* diff_mismatches(), and then caveats_list(). */
GPtrArray *diff_warnings(const struct report *report);
