/* The findings at the top of the page. */
#pragma once

#include "host/output/report/formats.h"

#include <jansson.h>

/* Adds nothing unless one of the recordings was diagnosed. */
void page_add_findings(const struct report *report, json_t *data);
