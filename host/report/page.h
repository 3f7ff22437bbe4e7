/* The HTML page, and the data that its script reads. page/data.js describes that. */
#pragma once

#include "host/report/formats.h"

/* Writes the page of a report. With @is_diff, its two parts are compared instead of merged. */
void page_write(const struct report *report, bool is_diff, FILE *out);
