/* The rows of a text diff as data for the HTML page, which adds them up for one VM or event. */
#pragma once

#include "host/output/report/formats.h"

#include <jansson.h>

/* The page's "changes". @one_event, unless it is NULL, stands for every event's name. */
json_t *page_changes(const struct report *report, const char *one_event);
