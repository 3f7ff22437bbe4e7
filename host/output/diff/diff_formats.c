#include "host/output/diff/diff_formats.h"

const struct format diff_formats[] = {
	{ .name = "text", .explains_unresolved = true, .write = diff_text },
	{ .name = "csv", .write = diff_csv },
	{ .name = "json", .write = diff_json },
	{ .name = "folded", .needs_stacks = true, .write = diff_folded },
	{ .name = "html",
	  .needs_stacks = true,
	  .needs_file = true,
	  .explains_unresolved = true,
	  .write = diff_html },
	{ 0 },
};
