#include "host/session/recording.h"

#include "guestmount/agent.h"
#include "guestmount/directory.h"
#include "host/session/guest_kernels.h"
#include "host/session/process_roots.h"
#include "host/session/store_names.h"

/* All that the recorder's threads may use. It is never freed if one of them is abandoned. */
struct wiring {
	struct recording_options options;
	struct opened_sources symbols; /* A shallow copy. */
	struct file_source *root;
	struct error *no_sampler;
	struct sampler *sampler; /* Or NULL. */
	struct guest_kernels *kernels;
};

static void wiring_destroy(struct wiring *wiring)
{
	guest_kernels_release(&wiring->kernels);
	error_destroy(wiring->no_sampler);
	drop_tally_release(&wiring->options.recorder.drops);
	file_source_release(&wiring->root);
	g_free(wiring);
}

/* NULL if none is needed or can be had. *@ret_err says why guests' samples get no stacks, if they should. */
static struct sampler *create_sampler(const struct recording_options *options, struct error **ret_err)
{
	const struct sampling *sampling = &options->recorder.sampling;
	const struct target *target = &options->recorder.target;
	bool only_nesting = !sampling->stacks || options->guests.no_memory;
	struct sampler_settings settings = {
		.mode = only_nesting ? SAMPLER_FULL : options->sampler_mode,
		.only_known = options->guests.domains->len,
		.only_traced = target->pids->len || target->tids->len ||
			       (target->command && !target->whole_host && !options->guests.domains->len),
		.only_nesting = only_nesting,
		.at_exits = sampling->exits && !options->recorder.live_fd && !only_nesting,
		.perf_ring_size = options->recorder.ring_pages * (uint64_t)sysconf(_SC_PAGESIZE),
	};
	struct sampler *sampler = NULL;

	if (sampling->skip_guests || (only_nesting && sampling->no_default_event && !sampling->events->len))
		return NULL;
	SCOPED(error_release)
	struct error *err = host_has_kvm() ? sampler_create(&settings, &options->symbols->sources,
							    options->recorder.drops, &sampler)
					   : error_new("KVM was not loaded when the recording began");
	if (sampling->stacks)
		*ret_err = only_nesting ? error_new("--no-guest-memory was given") : TAKE(err);
	/* A recording may have no guest in it. Its closing line tells of the samples that were hit. */
	if (*ret_err && options->asks_for_stacks && host_has_kvm())
		warnings_add(options->sinks.warnings, "guests' samples will have no stacks or processes: %s",
			     error_message(*ret_err));
	return sampler;
}

static struct error *wire(struct wiring *wiring)
{
	const struct recording_options *options = &wiring->options;
	struct recorder_options *recorder = &wiring->options.recorder;
	struct opened_sources *symbols = &wiring->symbols;
	bool is_live = recorder->live_fd;

	TRY(directory_source_create("/", &wiring->root));
	TRY(guest_options_find_domains(&options->guests, options->sinks.warnings, recorder->target.uuids));
	recorder->drops = drop_tally_create();
	struct sampler *sampler = wiring->sampler = create_sampler(options, &wiring->no_sampler);
	recorder->why_no_stacks = wiring->no_sampler ? error_message(wiring->no_sampler) : NULL;
	recorder->stacks = sampler ? sampler_source(sampler) : NULL;
	bool has_stacks = sampler && !recorder->stacks->only_nesting;
	wiring->kernels =
		guest_kernels_create(&options->guests, &symbols->sources, has_stacks ? sampler : NULL);
	recorder->on_guest_sample = guest_kernels_sample_hook(wiring->kernels);
	recorder->sampling.exit_stacks = has_stacks && recorder->sampling.exits && !is_live;
	/* A domain's disks are read by libguestfs, which no period should start unasked. */
	if (is_live || (recorder->period && !symbols->options.disks))
		symbols->sources.disks = (struct guest_disks){ 0 };
	recorder->disks = &symbols->sources.disks;
	recorder->progress = options->sinks.progress;
	recorder->post_processing =
		(struct post_processing){ options->store_no_names ? NULL : store_names, symbols };
	recorder->slow_source_seconds = options->guests.agent ? AGENT_TOTAL_SECONDS : 0;
	/* The symbols of an image are stored at the end, when the samples have shown where it ran. */
	const struct kernel_symbols *given = symbols->guest_kernel;
	recorder->sources = (struct synthesizer_sources){
		.host_root = wiring->root,
		.host_kernel = symbols->options.host.kallsyms ? symbols->host_kernel : NULL,
		.default_guest_kernel = given && given->text.size && !given->is_unrelocated ? given : NULL,
		.guests = guest_kernels_source(wiring->kernels),
		.processes = is_live || options->store_no_names || g_str_equal(recorder->path, "-")
				     ? (struct process_hook){ 0 }
				     : process_roots_hook(symbols->process_roots),
		.warnings = options->sinks.warnings,
	};
	return NULL;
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
	if (!result->abandoned_thread && wiring->sampler)
		result->abandoned_thread = !sampler_destroy(wiring->sampler);
	if (!result->abandoned_thread)
		wiring_destroy(wiring);
	return err;
}
