#include "guestmount/directory.h"
#include "host/base/text.h"
#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/guest_kernels.h"
#include "host/cli/messages.h"
#include "host/cli/store_names.h"
#include "host/record/recorder.h"

#include <inttypes.h>

enum {
	DEFAULT_RING_PAGES = 128, /* What a user may lock without privilege. */
	MAX_RING_PAGES = 1 << 18,
	MOST_GUESTS_NAMED = 8,
};

struct record_flags {
	struct recorder_options options;
	struct guest_flags guests;
	uint64_t ring_pages;
	enum sampler_mode sampler_mode;
	bool host, guest, quiet, store_no_names;
};

static struct error *set_call_graph(const struct flag *flag, const char *value, void *field)
{
	return g_str_equal(value, "fp") ? flag_set_true(flag, value, field)
					: error_new("only fp is supported");
}

static struct error *set_sampler_mode(const struct flag *flag, const char *value, void *field)
{
	static const char *const modes[] = {
		[SAMPLER_FULL] = "full", [SAMPLER_BLIND] = "intel", [SAMPLER_COMPARE] = "compare"
	};

	for (size_t mode = 0; mode < G_N_ELEMENTS(modes); mode++) {
		if (g_str_equal(value, modes[mode])) {
			*(enum sampler_mode *)field = (enum sampler_mode)mode;
			return NULL;
		}
	}
	return error_new("give full, intel or compare");
}

#define AT(field) offsetof(struct record_flags, field)

static const struct flag target_flags[] = {
	{ 'a', "all-cpus", NULL, flag_set_true, AT(options.target.whole_host), "the whole host" },
	{ 'p', "pid", "LIST", flag_add_numbers, AT(options.target.pids),
	  "these processes, and what they start" },
	{ 't', "tid", "LIST", flag_add_numbers, AT(options.target.tids), "these threads" },
	{ 'C', "cpu", "LIST", flag_add_numbers, AT(options.target.cpus), "these CPUs, as in 0,2-3" },
	{ 0, "host", NULL, flag_set_true, AT(host), "only the host's code" },
	{ 0, "guest", NULL, flag_set_true, AT(guest), "only guests' code" },
	{ 0 },
};

static const struct flag sampling_flags[] = {
	{ 'e', "event", "LIST", flag_add_text, AT(options.sampling.events),
	  "as in cycles or kvm:kvm_exit (cpu-clock)" },
	{ 'F', "freq", "HZ", flag_set_count, AT(options.sampling.frequency_hz),
	  "samples a second on each CPU (999)" },
	{ 'c', "count", "N", flag_set_count, AT(options.sampling.period),
	  "or one sample for every N events" },
	{ 'g', "stacks", NULL, flag_set_true, AT(options.sampling.stacks),
	  "record call stacks, and guests' processes" },
	{ 0, "sampler", "MODE", set_sampler_mode, AT(sampler_mode),
	  "full; intel hides what Intel hides; compare" },
	{ 0, "call-graph", "fp", set_call_graph, AT(options.sampling.stacks) },
	{ 0, "duration", "SECONDS", flag_set_seconds, AT(options.duration_ns), "stop after this long" },
	{ 'm', "mmap-pages", "N", flag_set_count, AT(ring_pages), "pages in each CPU's buffer (128)" },
	{ 0 },
};

static const struct flag output_flags[] = {
	{ 'o', "output", "FILE", flag_set_text, AT(options.path),
	  "the recording (" DEFAULT_RECORDING "); - is stdout" },
	{ 0, "max-size", "SIZE", flag_set_size, AT(options.max_size), "stop at this size, as in 200M" },
	{ 'B', "no-buildid", NULL, flag_set_true, AT(store_no_names),
	  "do not end by storing programs' names" },
	{ 'q', "quiet", NULL, flag_set_true, AT(quiet), "leave out the closing line" },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof record [FLAGS] [-- COMMAND...]",
	.description = "Samples the host and its guests until Ctrl-C, or until COMMAND ends.\n"
		       "With no target and no command it takes every VM, also those that start later.",
	.operands = OPERANDS_LAST,
};

static struct error *settle(struct record_flags *flags)
{
	struct recorder_options *options = &flags->options;

	if (options->sampling.frequency_hz && options->sampling.period)
		return error_new("give -F or -c, not both");
	if (options->target.whole_host && (options->target.pids->len || options->target.tids->len))
		return error_new("-a takes the whole host, so it cannot go with -p or -t");
	if (flags->guests.domains->len &&
	    (options->target.whole_host || options->target.pids->len || options->target.tids->len))
		return error_new("--domain cannot go with -a, -p or -t");
	if (flags->ring_pages > MAX_RING_PAGES)
		return error_new("-m is above the limit of %d pages", MAX_RING_PAGES);
	options->ring_pages = flags->ring_pages > 1 ? 1UL << g_bit_storage(flags->ring_pages - 1) : 1;
	options->sampling.skip_guests = flags->host && !flags->guest;
	options->sampling.skip_host = flags->guest && !flags->host;
	return NULL;
}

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

static void print_summary(const char *path, const struct symbol_flags *symbols,
			  const struct recorder_result *result)
{
	g_autoptr(GString) line = g_string_new(NULL);
	uint64_t total = result->host_samples;

	for (size_t i = 0; i < result->guests->len; i++)
		total += g_array_index(result->guests, struct machine_samples, i).samples;
	g_string_append_printf(line, "%" PRIu64 " sample%s (", total, text_plural(total));
	append_machines(line, result);
	g_string_append_printf(line, "), %" PRIu64 " lost%s. Next: %skvmprof report", result->lost,
			       result->lost ? " (raise -m or lower -F)" : "",
			       g_getenv("SUDO_USER") ? "sudo " : "");
	if (!g_str_equal(path, DEFAULT_RECORDING))
		append_argument(line, "-i", path);
	if (symbols->symfs)
		append_argument(line, "--symfs", symbols->symfs);
	message_print("%s%s", line->str, symbols->guest_code ? " --guest-code" : "");
}

static struct sampler *create_sampler(const struct record_flags *flags, const struct symbol_flags *symbols)
{
	const struct sampling *sampling = &flags->options.sampling;
	struct sampler *sampler = NULL;

	if (!sampling->stacks || sampling->skip_guests || !host_has_kvm())
		return NULL;
	struct error *err = flags->guests.no_memory
				    ? error_new("--no-guest-memory was given")
				    : sampler_create(flags->sampler_mode, flags->guests.domains->len,
						     &symbols->sources, &sampler);
	warnings_take(&warnings_to_stderr,
		      error_wrap(err, "guests' samples will have no stacks or processes"));
	return sampler;
}

static int run(struct record_flags *flags, struct symbol_flags *symbols)
{
	SCOPED(file_source_release) struct file_source *root = NULL;
	struct error *err = symbol_flags_open(symbols);

	if (err || (err = directory_source_create("/", &root)) ||
	    (err = guest_flags_find_domains(&flags->guests, flags->options.target.uuids)))
		return message_failure(err);
	struct sampler *sampler = create_sampler(flags, symbols);
	flags->options.stacks = sampler ? sampler_source(sampler) : NULL;
	SCOPED(guest_kernels_release)
	struct guest_kernels *kernels = guest_kernels_create(&flags->guests, &symbols->sources, sampler);
	if (!symbols->disks)
		symbols->sources.disks = guest_kernels_disks(kernels);
	flags->options.progress = flags->quiet ? &warnings_to_nowhere : &notices_to_terminal;
	flags->options.epilogue = (struct epilogue){ flags->store_no_names ? NULL : store_names, symbols };
	/* The symbols of an image are stored at the end, when the samples have shown where it ran. */
	const struct kernel_symbols *given = symbols->guest_kernel;
	flags->options.sources = (struct describer_sources){
		.host_root = root,
		.host_kernel = symbols->host.kallsyms ? symbols->host_kernel : NULL,
		.default_guest_kernel = given && given->text.size && !given->floats ? given : NULL,
		.guests = guest_kernels_source(kernels),
		.warnings = &warnings_to_stderr,
	};
	SCOPED(recorder_result_deinit) struct recorder_result result;
	int failure = message_failure(recorder_run(&flags->options, &result));
	bool abandoned_thread = result.abandoned_thread || (sampler && !sampler_destroy(sampler));
	if (!failure && !flags->quiet)
		print_summary(flags->options.path, symbols, &result);
	int status = result.status ? result.status : failure;
	if (abandoned_thread)
		_exit(status);
	return status;
}

int command_record(char **argv)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
	g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(int32_t));
	g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(int32_t));
	g_autoptr(GPtrArray) events = g_ptr_array_new(), domains = g_ptr_array_new();
	g_autoptr(GPtrArray) uuids = g_ptr_array_new_with_free_func(g_free);
	SCOPED(symbol_flags_deinit) struct symbol_flags symbols = { 0 };
	struct record_flags flags = {
		.options = { .path = DEFAULT_RECORDING,
			     .target = { pids, tids, cpus, uuids },
			     .sampling.events = events,
			     .command_line = argv },
		.guests.domains = domains,
		.ring_pages = DEFAULT_RING_PAGES,
	};
	const struct flag_group groups[] = {
		{ "Target", target_flags, &flags },	    { "Guests", guest_flag_table, &flags.guests },
		{ "Sampling", sampling_flags, &flags },	    { "Output", output_flags, &flags },
		{ "Symbols", symbol_flag_table, &symbols }, { 0 },
	};

	int status = flags_parse(argv + 1, &usage, groups, &flags.options.target.command);
	if (status != FLAGS_PARSED)
		return status;
	struct error *err = settle(&flags);
	return err ? flags_misuse(argv[1], err) : run(&flags, &symbols);
}
