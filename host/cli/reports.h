/* How report, diff and script write what they have in common. */
#pragma once

#include "host/cli/flags/analysis_flags.h"
#include "host/session/profiles.h"

/* The flag_parser's work, for a table that ends with a NULL name. */
struct error *format_choose(const char *name, const struct format *formats, const struct format **ret);
/* Fails for a format that is of no use where it would go. */
struct error *format_check_output(const struct format *format, const struct destination *destination);

/* Completes @report, opens the destination, and has @format write there. */
struct error *reports_write(struct profiles *profiles, const struct format *format, struct report *report,
			    struct destination *destination);

/* All that --header-only does: it opens the recordings, and writes their headers. */
struct error *reports_write_headers(struct analysis_flags *flags);
