/* The names under which the page lists what it charges time to: each VM, the host, and idle CPUs. */
#pragma once

#include "host/output/report/formats.h"

#include <jansson.h>

/* The name that the page charges a sample to: its VM, "host" or "idle". */
key_function page_owner;
/* page_owner(), preceded by the recording's host if @with_host. */
const char *page_vm_name(const struct report_input *input, const struct attributed *sample, bool with_host);
/* What page_vm_name() gives for the samples of @vm. */
const char *page_name_of_vm(const struct report_input *input, const struct machine *vm, bool with_host);
/* @name, preceded by the recording's host if @with_host. */
const char *page_name_on_host(const struct report_input *input, const char *name, bool with_host);

/* One of the page's "hosts": the names of a recording's two owners that are not VMs. */
json_t *page_host(const struct report_input *input, bool with_host);
