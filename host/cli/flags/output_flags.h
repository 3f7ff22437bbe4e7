/* What the flags and the output of every report share. */
#pragma once

#include "host/cli/flags/flags.h"
#include "host/output/report/formats.h"

flag_parser flag_set_sample_keys; /* struct key_list */
flag_parser flag_set_exit_keys; /* struct key_list */
flag_parser flag_set_tree; /* enum tree_order */

void print_sample_keys(void);
void print_exit_keys(void);

/* Every key for samples and for exits, with blanks between. The caller frees it. */
char *output_key_names(void);

/* The width that text must fit, or 0. */
size_t output_columns(FILE *out);
