/* The table of vCPUs that `stat report` prints, as data for the HTML page. */
#pragma once

#include "host/output/report/formats.h"

#include <jansson.h>

/* The page's "vcpuTotals". Only recordings with exits and entries have rows. */
json_t *page_vcpu_totals_create(void);
void page_vcpu_totals_add(json_t *totals, const struct report *report, const struct report_input *input);
