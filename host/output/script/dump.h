/* Records as they lie in the file, for debugging. */
#pragma once

#include "host/perfdata/reading/reader.h"

/* A record_visitor, whose context is a FILE. */
void dump_record(void *out, const struct stream_item *item, const struct record *record);
