/* The parts of the page's data that are about vCPUs: their states over time, and their exits. */
#pragma once

#include "host/output/report/formats.h"

#include <jansson.h>

/* Adds "states", "tracks", "exitRows" and "exitBins". */
void page_add_vcpus(const struct report *report, json_t *data);
