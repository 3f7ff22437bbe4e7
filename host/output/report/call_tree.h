/* A profile's stacks as an indented tree, for a terminal. */
#pragma once

#include "host/analysis/paths.h"
#include "host/output/report/formats.h"

/* Shares are of @table's total. */
void call_tree_write(const struct report *report, const struct table *table, struct paths *paths, FILE *out);
