#include "host/session/recording.h"

#include "guest/vm/registry.h"
#include "host/base/clock.h"
#include "host/base/directory_source.h"
#include "host/base/io.h"
#include "host/session/process_roots.h"
#include "host/session/store_names.h"

#include <inttypes.h>
#include <sys/resource.h>

#define SHORTEST_IDLE_NS (SECOND_NS / 5)
#define LONGEST_IDLE_NS (2 * SECOND_NS)

enum {
	FIRST_FDS = 40
};

/* All that the recorder's threads may use. It is never freed if one of them is abandoned. */
struct wiring {
	struct recording_options options;
	struct opened_sources symbols; /* A shallow copy. */
	struct file_source *root;
	struct error *no_sampler, *no_bpf; /* Why samples have no stacks; why nothing could be loaded. */
	struct vm_registry *vms; /* Or NULL. */
	struct name_store names;
};

static void wiring_destroy(struct wiring *wiring)
{
	error_destroy(wiring->no_sampler);
	error_destroy(wiring->no_bpf);
	g_free(wiring->names.verdict);
	drop_tally_release(&wiring->options.recorder.drops);
	file_source_release(&wiring->root);
	g_free(wiring);
}

static struct sampler_settings choose_settings(const struct recording_options *options)
{
	const struct sampling *sampling = &options->recorder.sampling;
	const struct target *target = &options->recorder.target;
	bool only_marks = !sampling->stacks || options->guests.no_memory, is_live = options->recorder.live_fd;
	bool is_command = target->command && !target->whole_host && !options->guests.domains->len &&
			  !target->pids->len && !target->tids->len;
	bool at_exits = sampling->exits && !is_live && !only_marks;

	return (struct sampler_settings){
		.mode = only_marks ? SAMPLER_FULL : options->sampler_mode,
		.only_known = options->guests.domains->len,
		.only_traced = target->pids->len || target->tids->len || is_command,
		.only_marks = only_marks,
		.at_exits = at_exits,
		.at_notable_exits = is_command && !at_exits && !options->guests.no_memory,
		.at_runs = (sampling->exits && !is_live) || is_command,
		.counted_ns = sampling->counted_ns,
		.perf_ring_size = options->recorder.ring_pages * (uint64_t)sysconf(_SC_PAGESIZE),
	};
}

static void load_bpf(struct wiring *wiring)
{
	const struct sampling *sampling = &wiring->options.recorder.sampling;
	struct sampler_settings settings = choose_settings(&wiring->options);

	if (sampling->skip_guests || (settings.only_marks && !settings.at_runs && !settings.counted_ns &&
				      sampling->no_default_event && !sampling->events->len))
		return;
	wiring->no_bpf = host_has_kvm() ? vm_registry_load_bpf(wiring->vms, &settings)
					: error_new("KVM was not loaded when the recording began");
	const char *why = wiring->options.guests.no_memory ? "--no-guest-memory was given"
			  : wiring->no_bpf		   ? error_message(wiring->no_bpf)
							   : NULL;
	if (why)
		vm_registry_source(wiring->vms)->no_events = why;
	if (why && sampling->stacks)
		wiring->no_sampler = error_new("%s", why);
}

/* The recorder works out how many it needs, but takes some to get that far. */
static struct error *check_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= FIRST_FDS)
		return NULL;
	uint64_t raised = io_allow_many_files();
	return raised >= FIRST_FDS
		       ? NULL
		       : error_new("this needs %zu open files, and the limit is %" PRIu64 ". Raise ulimit -n",
				   FIRST_FDS + recorder_fewest_fds(), raised);
}

/* A busy host may leave no CPU idle, so the workers yield only for as long as the start can wait. */
static uint64_t choose_idle_time(const struct period *period)
{
	return CLAMP(period ? time_until_ns(period->start_ns) / 4 : 0, SHORTEST_IDLE_NS, LONGEST_IDLE_NS);
}

static struct error *wire(struct wiring *wiring)
{
	const struct recording_options *options = &wiring->options;
	struct recorder_options *recorder = &wiring->options.recorder;
	struct opened_sources *symbols = &wiring->symbols;
	bool is_live = recorder->live_fd;

	TRY(check_descriptors());
	TRY(directory_source_create("/", &wiring->root));
	TRY(guest_options_find_domains(&options->guests, options->sinks.warnings, recorder->target.uuids));
	recorder->drops = drop_tally_create();
	wiring->vms = vm_registry_create(
		&(struct vm_options){ .sources = &symbols->sources,
				      .libvirt_uri = options->guests.uri,
				      .wants_variables = recorder->sampling.data,
				      .no_memory = options->guests.no_memory,
				      .may_ask_agent = options->guests.agent,
				      .is_live = is_live,
				      .wants_waits = recorder->sampling.off_cpu && !is_live,
				      .wants_devices = recorder->sampling.exits,
				      .wants_disk_counters =
					      (recorder->sampling.exits || recorder->sampling.off_cpu) &&
					      (!is_live || options->counts_disks),
				      .idle_ns = choose_idle_time(recorder->period),
				      .warnings = options->sinks.warnings,
				      .command = recorder->target.command },
		recorder->drops);
	wiring->names = (struct name_store){ symbols, wiring->vms, recorder->target.command != NULL };
	load_bpf(wiring);
	if (host_has_kvm() && !options->guests.no_memory)
		vm_registry_open_slots(wiring->vms, wiring->no_bpf);
	recorder->why_no_stacks = wiring->no_sampler ? error_message(wiring->no_sampler) : NULL;
	/* A recording may have no guest in it. Its closing line tells of the samples that were hit. */
	if (wiring->no_sampler && options->asks_for_stacks && host_has_kvm())
		warnings_add(options->sinks.warnings, "guests' samples will have no stacks or processes: %s",
			     recorder->why_no_stacks);
	struct guest_source *guests = vm_registry_source(wiring->vms);
	recorder->sampling.exit_stacks = guests->gives_stacks && recorder->sampling.exits && !is_live;
	recorder->sampling.counted_ns *= guests->counts_exits;
	recorder->progress = options->sinks.progress;
	recorder->post_processing =
		(struct post_processing){ options->store_no_names ? NULL : store_names, &wiring->names };
	/* The symbols of an image are stored at the end, when the samples have shown where it ran. */
	const struct kernel_symbols *given = symbols->guest_kernel;
	recorder->sources = (struct synthesizer_sources){
		.host_root = wiring->root,
		.host_kernel = symbols->options.host.kallsyms ? symbols->host_kernel : NULL,
		.default_guest_kernel = given && given->text.size && !given->is_unrelocated ? given : NULL,
		.guests = guests,
		.processes = is_live || options->store_no_names || g_str_equal(recorder->path, "-")
				     ? (struct process_hook){ 0 }
				     : process_roots_hook(symbols->process_roots),
		.warnings = options->sinks.warnings,
	};
	return NULL;
}

static void tell_of_comparison(const struct wiring *wiring)
{
	struct sp_comparison tally = vm_registry_comparison(wiring->vms);

	warnings_add(wiring->options.sinks.warnings,
		     "kernel stacks without Intel's hidden registers: %" PRIu64 " equal, %" PRIu64
		     " cut, %" PRIu64 " wrong",
		     tally.kernel.equal, tally.kernel.cut, tally.kernel.wrong);
	warnings_add(wiring->options.sinks.warnings,
		     "user stacks without them: %" PRIu64 " equal, %" PRIu64 " cut, %" PRIu64 " wrong",
		     tally.user.equal, tally.user.cut, tally.user.wrong);
}

struct error *recording_run(const struct recording_options *options, struct recorder_result *result)
{
	struct wiring *wiring = g_new(struct wiring, 1);

	*wiring = (struct wiring){ *options, *options->symbols };
	wiring->options.symbols = &wiring->symbols;
	struct error *err = wire(wiring);
	if (err)
		*result = (struct recorder_result){ .guests = g_array_new(FALSE, FALSE,
									  sizeof(struct machine_samples)) };
	else
		err = recorder_run(&wiring->options.recorder, result);
	if (!err && options->sampler_mode == SAMPLER_COMPARE && vm_registry_source(wiring->vms)->gives_stacks)
		tell_of_comparison(wiring);
	result->verdict = TAKE(wiring->names.verdict);
	if (wiring->vms && !vm_registry_destroy(wiring->vms))
		result->abandoned_thread = true;
	if (!result->abandoned_thread)
		wiring_destroy(wiring);
	return err;
}
