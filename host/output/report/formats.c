#include "host/output/report/formats.h"

const struct format all_formats[] = {
	{ .name = "text", .explains_unresolved = true, .write = format_text },
	{ .name = "csv", .write = format_csv },
	{ .name = "json", .explains_unresolved = true, .write = format_json },
	{ .name = "folded", .needs_stacks = true, .write = format_folded },
	{ .name = "html",
	  .needs_stacks = true,
	  .timing = TIMES_IN_BINS,
	  .needs_file = true,
	  .explains_unresolved = true,
	  .write = format_html },
	{ .name = "pprof", .needs_stacks = true, .needs_file = true, .write = format_pprof },
	{ .name = "firefox",
	  .needs_stacks = true,
	  .timing = TIME_OF_EACH,
	  .needs_file = true,
	  .write = format_firefox },
	{ 0 },
};
