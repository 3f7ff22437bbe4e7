/* The layout of perf report --stdio, which scripts parse: comments that start with #, and a line a row. */
#pragma once

#include "host/output/report/formats.h"
#include "host/output/report/perf_fields.h"

/* The report's keys that @fields lacks follow them. With no @separator the columns are aligned. */
void perf_table_write(const struct report *report, const struct perf_fields *fields, const char *separator,
		      FILE *out);
