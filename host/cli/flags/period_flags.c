#include "host/cli/flags/period_flags.h"

#include "host/base/clock.h"
#include "host/cli/default_input.h"

static struct error *set_format(const struct flag *flag, const char *value, void *field)
{
	return flag_choose(value, (const char *[]){ "data", "pprof", NULL }, field);
}

#define AT(field) offsetof(struct period_options, field)

const struct flag period_flag_table[] = {
	{ 0, "every", "SECONDS", flag_set_seconds, AT(every_ns), "write a file this often, into -o DIR" },
	{ 0, "keep", "N", flag_set_count, AT(keep), "remove all but the newest N of them" },
	{ 0, "format", "FORMAT", set_format, AT(format), "data, which is a recording, or pprof" },
	{ 0 },
};

struct error *period_flags_settle(const struct period_options *periods,
				  const struct recorder_options *options)
{
	bool as_pprof = periods->format == PERIODS_AS_PPROF;

	if (!periods->every_ns && as_pprof)
		return error_new("--format needs --every. One recording is converted by kvmprof report");
	if (!periods->every_ns)
		return periods->keep ? error_new("--keep needs --every") : NULL;
	if (periods->every_ns < SECOND_NS)
		return error_new("--every must be at least 1s");
	if (g_str_equal(options->path, DEFAULT_RECORDING) || g_str_equal(options->path, "-"))
		return error_new("--every needs a directory: give -o DIR");
	if (options->target.command || options->target.tids->len)
		return error_new("--every takes every VM, --domain, -p, -a or -C; not -t or a command");
	if (as_pprof && options->sampling.exits)
		return error_new("pprof cannot hold exits: leave out --format");
	return NULL;
}
