/* Exits' stacks, in the forms that samples' stacks have. */
#include "host/output/report/call_tree.h"
#include "host/output/stat/stat.h"

static struct report as_report(const struct stat_report *report, struct profile *profile,
			       struct report_input *input)
{
	*input = (struct report_input){ .pipeline = report->pipeline, .profile = profile };
	profile_init(profile, false, false);
	exit_profile_stacks(report->profile, report->pipeline, profile);
	return (struct report){ .inputs = { input, 1 },
				.tree = report->tree,
				.columns = report->columns,
				.percent_limit = report->percent_limit };
}

void stat_folded(const struct stat_report *report, FILE *out)
{
	SCOPED(profile_deinit) struct profile profile;
	struct report_input input;
	struct report stacks = as_report(report, &profile, &input);

	format_folded(&stacks, out);
}

void stat_write_tree(const struct stat_report *report, FILE *out)
{
	SCOPED(profile_deinit) struct profile profile;
	struct report_input input;
	struct report stacks = as_report(report, &profile, &input);
	SCOPED(paths_deinit) struct paths paths;

	paths_init(&paths, false);
	paths_add(&paths, &input, ALL_EVENTS);
	call_tree_write(&stacks, &(struct table){ .total = profile.total, .by_period = profile.total.period },
			&paths, out);
}
