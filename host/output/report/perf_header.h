/* The comment lines of perf's --header, which tools that read perf script's output look for. */
#pragma once

#include "host/perfdata/reading/reader.h"

#include <stdio.h>

/* What the recording does not say has no line. */
void perf_header_write(const struct recording *recording, FILE *out);
