/* Prints a JSON array of flat objects as a table or as CSV, so that the three forms cannot disagree. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* A value as text; "-" for null. The caller frees it. */
char *listing_value_text(json_t *value);

/* @fields ends with NULL. The first column is headed @title. */
void listing_write_text(const char *title, json_t *list, const char *const *fields, FILE *out);
void listing_write_csv(json_t *list, const char *const *fields, FILE *out);

/* A second table, of the VMs among @machines that have an "id" or a "display_name". Nothing if none has. */
void listing_write_other_names(json_t *machines, FILE *out);
