#include "host/analysis/sums.h"

void sums_init(struct sums *sums, const struct table_request *request, bool has_paths, bool frames_have_lines)
{
	table_init(&sums->table, request);
	shares_init(&sums->shares);
	paths_init(&sums->paths, frames_have_lines);
	sums->has_paths = has_paths;
}

void sums_add(struct sums *sums, const struct report_input *input)
{
	table_add(&sums->table, input);
	shares_add(&sums->shares, input, sums->table.request.event);
	if (sums->has_paths)
		paths_add(&sums->paths, input, sums->table.request.event);
}

void sums_deinit(struct sums *sums)
{
	table_deinit(&sums->table);
	shares_deinit(&sums->shares);
	paths_deinit(&sums->paths);
}
