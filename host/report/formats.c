#include "host/report/formats.h"

const struct format all_formats[] = {
	{ .name = "text", .explains_gaps = true, .write = format_text },
	{ .name = "csv", .write = format_csv },
	{ .name = "json", .explains_gaps = true, .write = format_json },
	{ .name = "folded", .needs_stacks = true, .write = format_folded },
	{ 0 },
};
