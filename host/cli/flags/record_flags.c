#include "host/cli/flags/record_flags.h"

#include "host/cli/messages.h"
#include "host/session/ring_pages.h"
#include "host/system/procfs.h"

enum {
	MAX_RING_PAGES = 1 << 18,
	DEFAULT_STACK_COPY = 8192,
	MAX_STACK_COPY = 65528,
	MAX_COMPRESSION = 22,
};

static struct error *set_call_graph(const struct flag *flag, const char *value, void *field)
{
	struct sampling *sampling = field;
	g_auto(GStrv) words = g_strsplit(value, ",", 2);
	uint64_t size = DEFAULT_STACK_COPY;

	TRY(flag_choose(*value ? words[0] : "", (const char *[]){ "fp", "dwarf", "lbr", NULL },
			&sampling->user_stacks));
	if (words[1] && sampling->user_stacks != USER_STACKS_BY_DWARF)
		return error_new("only dwarf takes a size");
	if (words[1])
		TRY(flag_set_size(flag, words[1], &size));
	if (size > MAX_STACK_COPY)
		return error_new("the kernel copies at most %d bytes of a stack", MAX_STACK_COPY);
	sampling->stacks = true;
	sampling->stack_copy_size =
		sampling->user_stacks == USER_STACKS_BY_DWARF ? (uint32_t)(size + 7) / 8 * 8 : 0;
	return NULL;
}

/* kinds[] is in the order of the PERF_SAMPLE_BRANCH_ bits. */
static struct error *add_branch_kinds(const struct flag *flag, const char *value, void *field)
{
	static const char *const kinds[] = { "u",	  "k",	       "hv",	   "any",   "any_call",
					     "any_ret",	  "ind_call",  "abort_tx", "in_tx", "no_tx",
					     "cond",	  "stack",     "ind_jmp",  "call",  "no_flags",
					     "no_cycles", "save_type", NULL };
	g_auto(GStrv) words = g_strsplit(value ? value : "any", ",", -1);
	uint64_t *bits = field;

	for (char **word = words; *word; word++) {
		unsigned bit;
		TRY(flag_choose(g_strstrip(*word), kinds, &bit));
		*bits |= 1ULL << bit;
	}
	*bits |= *bits & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL ? 0 : PERF_SAMPLE_BRANCH_ANY;
	return NULL;
}

static struct error *set_compression(const struct flag *flag, const char *value, void *field)
{
	guint64 level = 1;

	if (value && !g_ascii_string_to_unsigned(value, 10, 1, MAX_COMPRESSION, &level, NULL))
		return error_new("\"%s\" is not a level from 1 to %d", value, MAX_COMPRESSION);
	*(int *)field = (int)level;
	return NULL;
}

static struct error *set_sampler_mode(const struct flag *flag, const char *value, void *field)
{
	return flag_choose(value, (const char *[]){ "full", "intel", "compare", NULL }, field);
}

/* As in perf, a size with a unit stands for that many bytes of pages. */
static struct error *set_ring_pages(const struct flag *flag, const char *value, void *field)
{
	uint64_t *pages = field, page_size = (uint64_t)sysconf(_SC_PAGESIZE);

	if (!*value || !g_ascii_isalpha(value[strlen(value) - 1]))
		return flag_set_count(flag, value, pages);
	TRY(flag_set_size(flag, value, pages));
	*pages = (*pages + page_size - 1) / page_size;
	return NULL;
}

static struct error *set_frequency(const struct flag *flag, const char *value, void *field)
{
	if (!g_str_equal(value, "max"))
		return flag_set_count(flag, value, field);
	g_autofree char *limit = procfs_read(NULL, "/proc/sys/kernel/perf_event_max_sample_rate");
	return limit ? flag_set_count(flag, g_strstrip(limit), field)
		     : error_new("cannot read kernel.perf_event_max_sample_rate");
}

#define AT(field) offsetof(struct record_flags, field)
#define RECORDER(field) AT(recording.recorder.field)

const struct flag record_process_flags[] = {
	{ 'p', "pid", "LIST", flag_add_numbers, RECORDER(target.pids),
	  "these processes, and what they start" },
	{ 0 },
};

const struct flag record_target_flags[] = {
	{ 'a', "all-cpus", NULL, flag_set_true, RECORDER(target.whole_host), "the whole host" },

	{ 't', "tid", "LIST", flag_add_numbers, RECORDER(target.tids), "these threads" },
	{ 'C', "cpu", "LIST", flag_add_numbers, RECORDER(target.cpus), "these CPUs, as in 0,2-3" },
	{ 0, "host", NULL, flag_set_true, AT(sides.host), "only the host's code" },
	{ 0, "guest", NULL, flag_set_true, AT(sides.guest), "only guests' code" },
	{ 0, "no-host", NULL, flag_set_true, AT(sides.no_host) },
	{ 0, "no-guest", NULL, flag_set_true, AT(sides.no_guest) },
	{ 0 },
};

const struct flag record_sampling_flags[] = {
	{ 'e', "event", "LIST", flag_add_text, RECORDER(sampling.events),
	  "as in cycles or kvm:kvm_exit (cpu-clock)" },
	{ 'F', "freq", "HZ", set_frequency, RECORDER(sampling.frequency_hz),
	  "samples a second on each CPU, or max (999)" },
	{ 'c', "count", "N", flag_set_count, RECORDER(sampling.period), "or one sample for every N events" },
	{ 'g', "stacks", NULL, flag_set_true, RECORDER(sampling.stacks),
	  "call stacks and guests' processes (record's default)" },
	{ 0, "no-stacks", NULL, flag_set_true, AT(no_stacks),
	  "leave those out; guests' programs then have no names" },
	{ 0, "call-graph", "HOW", set_call_graph, RECORDER(sampling),
	  "-g, with host programs' by fp, dwarf[,BYTES] or lbr" },
	{ 0, "exits", NULL, flag_set_true, RECORDER(sampling.exits),
	  "also exits and scheduling, for kvmprof stat report" },
	{ 0, "off-cpu", NULL, flag_set_true, RECORDER(sampling.off_cpu),
	  "also where guests' threads wait, for report --off-cpu" },
	{ 0, "sampler", "MODE", set_sampler_mode, AT(recording.sampler_mode),
	  "full; intel hides what Intel hides; compare" },

	{ 0, "duration", "SECONDS", flag_set_seconds, RECORDER(duration_ns), "stop after this long" },
	{ 'm', "mmap-pages", "N", set_ring_pages, AT(ring_pages),
	  "pages in each CPU's buffer (128 or 1024), or 16M" },
	{ 0 },
};

const struct flag record_detail_flags[] = {
	{ 'b', "branch-any", NULL, add_branch_kinds, RECORDER(sampling.branch_kinds),
	  "each sample's last branches; needs LBR" },
	{ 'j', "branch-filter", "LIST", add_branch_kinds, RECORDER(sampling.branch_kinds),
	  "only these, as in any_call,u" },
	{ 'd', "data", NULL, flag_set_true, RECORDER(sampling.data),
	  "the address that was accessed, as by page-faults" },
	{ 0, "phys-data", NULL, flag_set_true, RECORDER(sampling.physical_data), "its physical address" },
	{ 0, "data-page-size", NULL, flag_set_true, RECORDER(sampling.data_page_size),
	  "the size of its page" },
	{ 'W', "weight", NULL, flag_set_true, RECORDER(sampling.weight),
	  "the cost of the access, where the CPU tells" },
	{ 0, "io-values", NULL, flag_set_true, RECORDER(sampling.io_values),
	  "guests' port and MMIO values, even keys and consoles" },
	{ 0, "switch-events", NULL, flag_set_true, RECORDER(sampling.switches), "context switches" },
	{ 0, "namespaces", NULL, flag_set_true, RECORDER(sampling.namespaces), "each process's namespaces" },
	{ 0, "all-cgroups", NULL, flag_set_true, RECORDER(sampling.cgroups), "each sample's cgroup" },
	{ 0 },
};

const struct flag record_output_flags[] = {
	{ 'o', "output", "FILE", flag_set_text, RECORDER(path),
	  "the recording (" DEFAULT_RECORDING "); - is stdout" },
	{ 0, "max-size", "SIZE", flag_set_size, RECORDER(max_size), "stop at this size, as in 200M" },
	{ 'z', "compression-level", "[=N]", set_compression, RECORDER(compression),
	  "compress with zstd, at level N (1)" },
	{ 'B', "no-buildid", NULL, flag_set_true, AT(recording.store_no_names),
	  "do not end by storing programs' names" },
	{ 'q', "quiet", NULL, flag_set_true, AT(quiet), "leave out the closing line" },
	{ 0 },
};

void record_flags_init(struct record_flags *flags, char **argv)
{
	*flags = (struct record_flags){
		.recording.recorder = { .path = DEFAULT_RECORDING,
					.target = { g_array_new(FALSE, FALSE, sizeof(int32_t)),
						    g_array_new(FALSE, FALSE, sizeof(int32_t)),
						    g_array_new(FALSE, FALSE, sizeof(int32_t)),
						    g_ptr_array_new_with_free_func(g_free) },
					.sampling.events = g_ptr_array_new(),
					.command_line = argv },
		.recording.guests.domains = g_ptr_array_new(),
		.recording.sinks = messages_to_stderr,
		.symbols.is_recording = true,
	};
}

void record_flags_deinit(struct record_flags *flags)
{
	const struct target *target = &flags->recording.recorder.target;

	g_array_unref(target->pids);
	g_array_unref(target->tids);
	g_array_unref(target->cpus);
	g_ptr_array_unref(target->uuids);
	g_ptr_array_unref(flags->recording.recorder.sampling.events);
	g_ptr_array_unref(flags->recording.guests.domains);
	symbol_flags_deinit(&flags->symbols);
}

struct error *record_flags_settle(struct record_flags *flags)
{
	struct recorder_options *options = &flags->recording.recorder;

	if (options->sampling.frequency_hz && options->sampling.period)
		return error_new("give -F or -c, not both");
	if (options->target.whole_host && (options->target.pids->len || options->target.tids->len))
		return error_new("-a takes the whole host, so it cannot go with -p or -t");
	if (flags->recording.guests.domains->len &&
	    (options->target.whole_host || options->target.pids->len || options->target.tids->len))
		return error_new("--domain cannot go with -a, -p or -t");
	if (options->sampling.exits && options->target.cpus->len)
		return error_new("exits cannot be recorded with -C: a vCPU that left those CPUs would seem "
				 "stuck in one");
	if (options->sampling.branch_kinds && options->sampling.user_stacks == USER_STACKS_BY_LBR)
		return error_new("the CPU's branch records serve either -b or --call-graph lbr, not both");
	if (flags->no_stacks && options->sampling.stacks)
		return error_new("--no-stacks cannot go with -g or --call-graph");
	options->sampling.skip_guests = sides_hide_guests(flags->sides);
	options->sampling.skip_host = sides_hide_host(flags->sides);
	if (options->sampling.skip_guests && options->sampling.skip_host)
		return error_new("these flags leave out both the host and the guests");
	if (options->sampling.off_cpu && (options->sampling.skip_guests || flags->recording.guests.no_memory))
		return error_new(
			"--off-cpu reads guests' memory, so it cannot go with --host or --no-guest-memory");
	if (flags->quiet)
		flags->recording.sinks.progress = &warnings_to_nowhere;
	flags->recording.asks_for_stacks = options->sampling.stacks;
	options->sampling.stacks |= flags->stacks_by_default && !flags->no_stacks;
	if (!flags->ring_pages)
		flags->ring_pages =
			options->sampling.exits || (options->sampling.stack_copy_size && !geteuid())
				? LARGE_RING_PAGES
				: DEFAULT_RING_PAGES;
	if (flags->ring_pages > MAX_RING_PAGES)
		return error_new("-m is above the limit of %d pages", MAX_RING_PAGES);
	options->ring_pages = flags->ring_pages > 1 ? 1UL << g_bit_storage(flags->ring_pages - 1) : 1;
	return NULL;
}
