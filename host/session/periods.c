#include "host/session/periods.h"

#include "host/base/clock.h"
#include "host/base/io.h"
#include "host/cli/messages.h"
#include "host/record/periods/period_dir.h"
#include "host/record/periods/period_pids.h"
#include "host/session/profiles.h"

#include <errno.h>

struct run {
	const struct period_flags *periods;
	struct record_flags *flags;
	struct period_dir dir;
	struct period_pids followed;
	struct draft recording; /* In a period's process. */
};

static struct error *set_format(const struct flag *flag, const char *value, void *field)
{
	return flag_choose(value, (const char *[]){ "data", "pprof", NULL }, field);
}

#define AT(field) offsetof(struct period_flags, field)

const struct flag period_flag_table[] = {
	{ 0, "every", "SECONDS", flag_set_seconds, AT(every_ns), "write a file this often, into -o DIR" },
	{ 0, "keep", "N", flag_set_count, AT(keep), "remove all but the newest N of them" },
	{ 0, "format", "FORMAT", set_format, AT(format), "data, which is a recording, or pprof" },
	{ 0 },
};

struct error *period_flags_settle(const struct period_flags *periods, const struct record_flags *flags)
{
	const struct recorder_options *options = &flags->options;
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

/* The caller frees the bytes, with free(). */
static struct error *convert_to_pprof(const struct run *run, char **ret, size_t *ret_size)
{
	const struct symbol_flags *given = &run->flags->symbols;
	g_autofree char *path = io_fd_path(run->recording.fd, NULL);
	SCOPED(analysis_deinit) struct analysis analysis;
	SCOPED(profiles_deinit) struct profiles profiles = { 0 };

	analysis_init(&analysis);
	analysis.symbols.guestmount = given->guestmount;
	analysis.symbols.symfs = given->symfs;
	analysis.symbols.cache_path = given->cache_path;
	analysis.symbols.guest_code = given->guest_code;
	TRY(analysis_add_input(&analysis, path));
	TRY(analysis_open(&analysis, &(struct pipeline_options){ 0 }));
	TRY(profiles_init(&profiles, &analysis, &(struct stack_flags){ 0 },
			  &(struct profiles_request){ .stacks = true }));
	struct report report = { .inputs = { (const struct report_input *)profiles.inputs->data,
					     profiles.inputs->len },
				 .filter = &analysis.filter };
	FILE *out = open_memstream(ret, ret_size);
	if (!out)
		return error_from_errno(errno, "cannot convert a period");
	format_pprof(&report, out);
	return fclose(out) ? error_from_errno(errno, "cannot convert a period") : NULL;
}

/* The recording goes first, which makes room. Its directory may be gone, so the profile's is looked up anew.
 */
static struct error *publish_pprof(struct run *run, uint64_t start_ns, char **ret_path)
{
	SCOPED(draft_deinit) struct draft draft = { 0 };
	g_autofree char *bytes = NULL;
	size_t size = 0;

	TRY(convert_to_pprof(run, &bytes, &size));
	draft_deinit(&run->recording);
	TRY(period_dir_follow(&run->dir));
	TRY(period_dir_draft(&run->dir, &draft));
	if (io_room(draft.fd) < size)
		return error_new("the disk of %s is nearly full", run->dir.path);
	TRY(error_wrap(io_write_all(draft.fd, bytes, size), "%s", run->dir.path));
	return period_dir_publish(&run->dir, &draft, start_ns, ret_path);
}

static struct error *publish(void *context, const struct recorder_result *result, char **ret_path)
{
	struct run *run = context;

	return run->periods->format == PERIODS_AS_PPROF
		       ? publish_pprof(run, result->start_ns, ret_path)
		       : period_dir_publish(&run->dir, &run->recording, result->start_ns, ret_path);
}

static struct error *follow_directory(void *context)
{
	return period_dir_follow(&((struct run *)context)->dir);
}

static int record_period(void *context, const struct period *period)
{
	struct run *run = context;
	struct record_flags *flags = run->flags;

	period_dir_leave_lock(&run->dir);
	int status = message_failure(period_dir_draft(&run->dir, &run->recording));
	flags->options.period = period;
	flags->options.draft_fd = run->recording.fd;
	flags->options.duration_ns = period->length_ns;
	flags->options.target.waits_for_vms = true;
	flags->publisher = (struct publisher){ publish, run };
	status = status ? status : record_run(flags);
	draft_deinit(&run->recording);
	return status;
}

static bool has_target(void *context)
{
	return period_pids_update(&((struct run *)context)->followed);
}

int record_periods(const struct period_flags *periods, struct record_flags *flags)
{
	struct run run = { periods, flags, { -1, -1 } };
	struct rotation_options rotation = {
		.every_ns = periods->every_ns,
		.duration_ns = flags->options.duration_ns,
		.max_size = flags->options.max_size,
		.prepare = follow_directory,
		.run = record_period,
		.has_target = has_target,
		.context = &run,
		.warnings = &warnings_to_stderr,
	};

	struct error *err = period_pids_init(&run.followed, flags->options.target.pids);
	if (!err)
		err = period_dir_init(&run.dir, flags->options.path,
				      periods->format == PERIODS_AS_PPROF ? ".pb.gz" : ".data",
				      periods->keep);
	if (!err)
		err = rotation_run(&rotation);
	period_dir_deinit(&run.dir);
	period_pids_deinit(&run.followed);
	return message_failure(err);
}
