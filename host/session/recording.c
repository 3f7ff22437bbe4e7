/* Sets the recorder up from its flags, and says what it recorded. */
#include "guestmount/agent.h"
#include "guestmount/directory.h"
#include "host/base/text.h"
#include "host/cli/analysis.h"
#include "host/cli/flags/record_flags.h"
#include "host/cli/messages.h"
#include "host/session/guest_kernels.h"
#include "host/session/process_roots.h"
#include "host/session/store_names.h"

#include <inttypes.h>

enum {
	MOST_GUESTS_NAMED = 8
};

static void append_machines(GString *line, const struct recorder_result *result)
{
	uint64_t others = 0;

	g_string_append_printf(line, "host %" PRIu64, result->host_samples);
	for (size_t i = 0; i < result->guests->len; i++) {
		const struct machine_samples *guest =
			&g_array_index(result->guests, struct machine_samples, i);
		if (i >= MOST_GUESTS_NAMED)
			others += guest->samples;
		else if (guest->name)
			g_string_append_printf(line, ", %s %" PRIu64, guest->name, guest->samples);
		else
			g_string_append_printf(line, ", guest/%d %" PRIu64, guest->pid, guest->samples);
	}
	if (others)
		g_string_append_printf(line, ", %u more guests %" PRIu64,
				       result->guests->len - MOST_GUESTS_NAMED, others);
}

static void append_argument(GString *line, const char *flag, const char *value)
{
	bool plain = !value[strspn(value, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-")];
	g_autofree char *quoted = g_shell_quote(value);

	g_string_append_printf(line, " %s %s", flag, plain ? value : quoted);
}

static void append_counts(GString *line, const struct sampling *sampling,
			  const struct recorder_result *result)
{
	g_autofree char *dropped = drop_list_summarise(result->drops);
	uint64_t total = result->host_samples;

	for (size_t i = 0; i < result->guests->len; i++)
		total += g_array_index(result->guests, struct machine_samples, i).samples;
	if (total || !sampling->no_default_event) {
		g_string_append_printf(line, "%" PRIu64 " sample%s (", total, text_plural(total));
		append_machines(line, result);
		g_string_append(line, "), ");
	}
	if (sampling->exits)
		g_string_append_printf(line, "%" PRIu64 " exit%s, ", result->exits,
				       text_plural(result->exits));
	g_string_append_printf(line, "%" PRIu64 " lost%s", result->lost,
			       !result->lost	 ? ""
			       : sampling->exits ? " (raise -m)"
						 : " (raise -m or lower -F)");
	g_string_append(line, dropped);
}

static void print_summary(const struct record_flags *flags, const struct recorder_result *result)
{
	const struct symbol_flags *symbols = &flags->symbols;
	const char *path = flags->options.path;
	g_autoptr(GString) line = g_string_new(NULL);

	append_counts(line, &flags->options.sampling, result);
	g_string_append_printf(line, ". Next: %skvmprof %sreport", g_getenv("SUDO_USER") ? "sudo " : "",
			       flags->options.sampling.exits ? "stat " : "");
	if (!g_str_equal(path, DEFAULT_RECORDING))
		append_argument(line, "-i", path);
	if (symbols->symfs)
		append_argument(line, "--symfs", symbols->symfs);
	message_print("%s%s", line->str, symbols->guest_code ? " --guest-code" : "");
}

static struct error *publish(const struct record_flags *flags, const struct recorder_result *result)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_autofree char *path = NULL;

	if (!result->start_ns)
		return NULL;
	TRY(flags->publisher.run(flags->publisher.context, result, &path));
	append_counts(line, &flags->options.sampling, result);
	if (!flags->quiet)
		message_print("%s: %s", path, line->str);
	return NULL;
}

/* NULL if none is needed or can be had. *@ret_err says why guests' samples get no stacks, if they should. */
static struct sampler *create_sampler(const struct record_flags *flags, struct error **ret_err)
{
	const struct sampling *sampling = &flags->options.sampling;
	const struct target *target = &flags->options.target;
	bool only_nesting = !sampling->stacks || flags->guests.no_memory;
	struct sampler_settings settings = {
		.mode = only_nesting ? SAMPLER_FULL : flags->sampler_mode,
		.only_known = flags->guests.domains->len,
		.only_traced = target->pids->len || target->tids->len ||
			       (target->command && !target->whole_host && !flags->guests.domains->len),
		.only_nesting = only_nesting,
		.at_exits = sampling->exits && !flags->options.live_fd && !only_nesting,
		.perf_ring_size = flags->options.ring_pages * (uint64_t)sysconf(_SC_PAGESIZE),
	};
	struct sampler *sampler = NULL;

	if (sampling->skip_guests || (only_nesting && sampling->no_default_event && !sampling->events->len))
		return NULL;
	SCOPED(error_release)
	struct error *err = host_has_kvm() ? sampler_create(&settings, &flags->symbols.sources,
							    flags->options.drops, &sampler)
					   : error_new("KVM was not loaded when the recording began");
	if (sampling->stacks)
		*ret_err = only_nesting ? error_new("--no-guest-memory was given") : TAKE(err);
	/* A recording may have no guest in it. Its closing line tells of the samples that were hit. */
	if (*ret_err && flags->asks_for_stacks && host_has_kvm())
		warnings_add(&warnings_to_stderr, "guests' samples will have no stacks or processes: %s",
			     error_message(*ret_err));
	return sampler;
}

int record_run(struct record_flags *flags)
{
	struct symbol_flags *symbols = &flags->symbols;
	SCOPED(file_source_release) struct file_source *root = NULL;
	bool is_live = flags->options.live_fd;
	struct error *err = is_live ? NULL : symbol_flags_open(symbols);

	if (err || (err = directory_source_create("/", &root)) ||
	    (err = guest_flags_find_domains(&flags->guests, flags->options.target.uuids)))
		return message_failure(err);
	SCOPED(drop_tally_release) struct drop_tally *drops = flags->options.drops = drop_tally_create();
	SCOPED(error_release) struct error *no_sampler = NULL;
	struct sampler *sampler = create_sampler(flags, &no_sampler);
	flags->options.why_no_stacks = no_sampler ? error_message(no_sampler) : NULL;
	flags->options.stacks = sampler ? sampler_source(sampler) : NULL;
	bool has_stacks = sampler && !flags->options.stacks->only_nesting;
	SCOPED(guest_kernels_release)
	struct guest_kernels *kernels =
		guest_kernels_create(&flags->guests, &symbols->sources, has_stacks ? sampler : NULL);
	flags->options.on_guest_sample = guest_kernels_sample_hook(kernels);
	flags->options.sampling.exit_stacks = has_stacks && flags->options.sampling.exits && !is_live;
	/* A domain's disks are read by libguestfs, which no period should start unasked. */
	if (is_live || (flags->options.period && !symbols->disks))
		symbols->sources.disks = (struct guest_disks){ 0 };
	flags->options.disks = &symbols->sources.disks;
	flags->options.progress = flags->quiet ? &warnings_to_nowhere : &notices_to_terminal;
	flags->options.post_processing =
		(struct post_processing){ flags->store_no_names ? NULL : store_names, symbols };
	flags->options.slow_source_seconds = flags->guests.agent ? AGENT_TOTAL_SECONDS : 0;
	/* The symbols of an image are stored at the end, when the samples have shown where it ran. */
	const struct kernel_symbols *given = symbols->guest_kernel;
	flags->options.sources = (struct synthesizer_sources){
		.host_root = root,
		.host_kernel = symbols->host.kallsyms ? symbols->host_kernel : NULL,
		.default_guest_kernel = given && given->text.size && !given->is_unrelocated ? given : NULL,
		.guests = guest_kernels_source(kernels),
		.processes = is_live || flags->store_no_names || g_str_equal(flags->options.path, "-")
				     ? (struct process_hook){ 0 }
				     : process_roots_hook(symbols->process_roots),
		.warnings = &warnings_to_stderr,
	};
	SCOPED(recorder_result_deinit) struct recorder_result result;
	int failure = message_failure(recorder_run(&flags->options, &result));
	bool abandoned_thread = result.abandoned_thread || (sampler && !sampler_destroy(sampler));
	if (!failure && flags->options.period)
		failure = message_failure(publish(flags, &result));
	else if (!failure && !flags->quiet)
		print_summary(flags, &result);
	int status = result.status ? result.status : failure;
	if (abandoned_thread)
		_exit(status);
	return status;
}
