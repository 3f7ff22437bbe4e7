/* The part of a diff's page that has the rows of its text, so that they can be added up for one VM or event.
 */
#pragma once

#include "host/output/report/formats.h"

#include <jansson.h>

/* The page's "changes". @one_event, unless it is NULL, stands for every event's name. */
json_t *page_changes(const struct report *report, const char *one_event);
