/* All that the text and JSON show of one event, or of all, added up over the inputs. */
#pragma once

#include "host/analysis/overview.h"
#include "host/analysis/paths.h"

struct sums {
	struct table table;
	struct shares shares;
	struct paths paths; /* Empty unless they were asked for. */
	bool has_paths;
};

void sums_init(struct sums *sums, const struct table_request *request, bool has_paths,
	       bool frames_have_lines);
void sums_add(struct sums *sums, const struct report_input *input);
void sums_deinit(struct sums *sums);
