#include "host/session/periods.h"

#include "guestmount/disk_budget.h"
#include "host/base/clock.h"
#include "host/base/io.h"
#include "host/record/periods/period_dir.h"
#include "host/record/periods/period_pids.h"
#include "host/session/profiles.h"

#include <errno.h>

struct periods {
	const struct period_options *period_options;
	const struct recording_options *options;
	const struct source_options *sources;
	struct period_dir dir;
	struct period_pids followed;
	struct draft recording; /* In a period's process. */
};

/* The caller frees the bytes, with free(). */
static struct error *convert_to_pprof(const struct periods *run, char **ret, size_t *ret_size)
{
	const struct source_options *given = run->sources;
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	SCOPED(filter_deinit) struct filter filter;
	/* What the other sources had to give is in the recording by now. */
	struct analysis_options options = {
		.paths = paths,
		.sources = { .guestmount = given->guestmount,
			     .symfs = given->symfs,
			     .cache_path = given->cache_path,
			     .guest_code = given->guest_code,
			     .is_recording = true },
		.filter = &filter,
		.sinks = run->options->sinks,
	};
	SCOPED(analysis_deinit) struct analysis analysis;
	SCOPED(profiles_deinit) struct profiles profiles = { 0 };

	filter_init(&filter);
	g_ptr_array_add(paths, io_fd_path(run->recording.fd, NULL));
	TRY(analysis_init(&analysis, &options, &(struct pipeline_options){ 0 }));
	TRY(profiles_init(&profiles, &analysis, &(struct stack_options){ 0 },
			  &(struct profiles_request){ .stacks = true }));
	struct report report = { .inputs = profiles_inputs(&profiles), .filter = &filter };
	FILE *out = open_memstream(ret, ret_size);
	if (!out)
		return error_from_errno(errno, "cannot convert a period");
	format_pprof(&report, out);
	return fclose(out) ? error_from_errno(errno, "cannot convert a period") : NULL;
}

/* The recording is removed first, to make room. Its directory may be gone, so the path is looked up again. */
static struct error *publish_pprof(struct periods *run, uint64_t start_ns, char **ret_path)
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

static struct error *publish(struct periods *run, const struct recorder_result *result)
{
	g_autofree char *path = NULL;

	if (!result->start_ns)
		return NULL;
	TRY(run->period_options->format == PERIODS_AS_PPROF
		    ? publish_pprof(run, result->start_ns, &path)
		    : period_dir_publish(&run->dir, &run->recording, result->start_ns, &path));
	run->period_options->on_published(run->period_options->context, path, result);
	return NULL;
}

static struct error *follow_directory(void *context)
{
	return period_dir_follow(&((struct periods *)context)->dir);
}

/* Returns the exit status of the period's process. */
static int record_period(void *context, const struct period *period)
{
	struct periods *run = context;
	struct recording_options options = *run->options;
	SCOPED(opened_sources_deinit) struct opened_sources symbols = { 0 };

	period_dir_leave_lock(&run->dir);
	struct error *err = period_dir_draft(&run->dir, &run->recording);
	if (err || (err = opened_sources_init(&symbols, run->sources, &options.sinks))) {
		draft_deinit(&run->recording);
		return warnings_take(options.sinks.notices, err);
	}
	options.symbols = &symbols;
	options.recorder.period = period;
	options.recorder.draft_fd = run->recording.fd;
	options.recorder.duration_ns = period->length_ns;
	options.recorder.target.waits_for_vms = true;
	SCOPED(recorder_result_deinit) struct recorder_result result;
	err = recording_run(&options, &result);
	int status = warnings_take(options.sinks.notices, err ? err : publish(run, &result));
	draft_deinit(&run->recording);
	if (result.abandoned_thread)
		_exit(status);
	return status;
}

static bool has_target(void *context)
{
	return period_pids_update(&((struct periods *)context)->followed);
}

struct error *periods_run(const struct period_options *periods, const struct recording_options *recording,
			  const struct source_options *sources)
{
	SCOPED(disk_budget_release) struct disk_budget *budget = source_options_create_budget(sources);
	struct source_options shared = *sources;
	struct periods run = { periods, recording, &shared, { -1, -1 } };
	struct rotation_options rotation = {
		.every_ns = periods->every_ns,
		.duration_ns = recording->recorder.duration_ns,
		.max_size = recording->recorder.max_size,
		.prepare = follow_directory,
		.run = record_period,
		.has_target = has_target,
		.context = &run,
		.warnings = recording->sinks.warnings,
	};

	shared.disk_budget = budget;
	struct error *err = period_pids_init(&run.followed, recording->recorder.target.pids);
	if (!err)
		err = period_dir_init(&run.dir, recording->recorder.path,
				      periods->format == PERIODS_AS_PPROF ? ".pb.gz" : ".data",
				      periods->keep);
	if (!err)
		err = rotation_run(&rotation);
	period_dir_deinit(&run.dir);
	period_pids_deinit(&run.followed);
	return err;
}
