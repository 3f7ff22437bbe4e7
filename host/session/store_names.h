/* The recorder's post-processing: it names the samples while their files are at hand, so that the recording
 * stands alone. */
#pragma once

#include "host/machine/machine_notes.h"

/* @context is the struct opened_sources. */
void store_names(void *context, const char *path, struct table_numbers *tables, GPtrArray *notes);
