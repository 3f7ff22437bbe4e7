/* What record says when a recording or a period has been written. */
#pragma once

#include "host/cli/flags/record_flags.h"

/* The counts, and the command that reads the recording. */
void closing_line_print(const struct record_flags *flags, const struct recorder_result *result);
/* The period's file, and its counts. */
void closing_line_print_period(const struct record_flags *flags, const char *path,
			       const struct recorder_result *result);
