/* The parts of the page's data that are about vCPUs: their states over time, and their exits. */
#pragma once

#include "host/output/report/formats.h"

#include <jansson.h>

/* Adds "states", "tracks", "exitRows" and "exitBins". */
void page_add_vcpus(const struct report *report, json_t *data);

/* The name that the page charges a sample to: its VM, "host" or "idle". */
key_function page_owner;
/* page_owner(), preceded by the recording's host if @with_host. */
const char *page_vm_name(const struct report_input *input, const struct attributed *sample, bool with_host);
