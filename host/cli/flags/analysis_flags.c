#include "host/cli/flags/analysis_flags.h"

#include "host/cli/flags/time_flag.h"
#include "host/cli/messages.h"
#include "host/perfdata/guest_waits.h"
#include "host/record/periods/period_list.h"
#include "host/system/procfs.h"

#define AT(field) offsetof(struct analysis_flags, field)

struct error *analysis_flags_add_input(struct analysis_flags *flags, const char *path)
{
	if (flags->options.paths->len && !flags->takes_many)
		return error_new("only report and diff read more than one recording");
	TRY(flag_set_text(NULL, path, &path));
	g_ptr_array_add(flags->options.paths, (char *)path);
	return NULL;
}

static struct error *add_input(const struct flag *flag, const char *value, void *flags)
{
	return analysis_flags_add_input(flags, value);
}

const struct flag analysis_file_flags[] = {
	{ 'i', "input", "FILE", add_input, 0, "the recording (" DEFAULT_RECORDING "); - is stdin" },
	{ 'o', "output", "FILE", flag_set_text, AT(destination.path), "write there instead of stdout" },
	{ 0, "no-pager", NULL, flag_set_true, AT(destination.no_pager), "write straight to a terminal" },
	{ 'q', "quiet", NULL, flag_set_true, AT(options.quiet), "no warnings about unnamed samples" },
	{ 'f', "force", NULL, flag_ignore },
	{ 0 },
};

/* A C++ name can hold commas, so the whole text counts as a value too. */
struct error *flag_add_filter(const struct flag *flag, const char *value, void *filter)
{
	const struct key *key = key_find(flag->detail);
	g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int32_t));
	g_auto(GStrv) values = g_strsplit(value, ",", -1);

	filter_remember_flag(filter, flag->name, value);
	if (key->numeric)
		TRY(number_list_parse(value, numbers));
	for (size_t i = 0; i < numbers->len; i++) {
		g_autofree char *text = g_strdup_printf("%d", g_array_index(numbers, int32_t, i));
		filter_allow(filter, key, text);
	}
	for (char **one = values; *one; one++)
		filter_allow(filter, key, g_strstrip(*one));
	filter_allow(filter, key, value);
	return NULL;
}

struct error *flag_add_waits(const struct flag *flag, const char *value, void *filter)
{
	const char *kinds[WAIT_KINDS + 1] = { 0 };
	g_auto(GStrv) words = g_strsplit(value, ",", -1);

	for (int kind = WAITS_FOR_OTHER; kind < WAIT_KINDS; kind++)
		kinds[kind - WAITS_FOR_OTHER] = wait_kind_name((enum wait_kind)kind);
	for (char **word = words; *word; word++)
		TRY(flag_choose(g_strstrip(*word), kinds, &(unsigned){ 0 }));
	((struct filter *)filter)->idle = true;
	return flag_add_filter(flag, value, filter);
}

static struct error *set_time(const struct flag *flag, const char *value, void *field)
{
	return time_range_parse(value, field);
}

static struct error *set_time_of_day(const struct flag *flag, const char *value, void *field)
{
	return time_of_day_parse(value, field);
}

const struct flag time_of_day_flags[] = {
	{ 0, "since", "TIME", set_time_of_day, AT(options.since_ns),
	  "'2026-01-31 23:59', 14:00, or 2h for 2 hours ago" },
	{ 0, "until", "TIME", set_time_of_day, AT(options.until_ns), "and up to this" },
	{ 0 },
};

const struct flag sample_filter_flags[] = {
	{ 0, "host", NULL, flag_set_true, AT(sides.host), "only the host's code" },
	{ 0, "guest", NULL, flag_set_true, AT(sides.guest), "only guests' code" },
	{ 0, "no-host", NULL, flag_set_true, AT(sides.no_host) },
	{ 0, "no-guest", NULL, flag_set_true, AT(sides.no_guest) },
	{ 0, "off-cpu", NULL, flag_set_true, AT(filter.off_cpu),
	  "where guests' threads waited (record --off-cpu)" },
	{ 0, "idle", NULL, flag_set_true, AT(filter.idle), "that, with the waits that may only be for work" },
	{ 0, "wait", "LIST", flag_add_waits, AT(filter), "only these waits, as in disk,lock", "wait" },
	{ 0, "event", "LIST", flag_add_filter, AT(filter), "only these events", "event" },
	{ 0, "cgroup", "LIST", flag_add_filter, AT(filter), "only these cgroups", "cgroup" },
	{ 0, "variables", "LIST", flag_add_filter, AT(filter), "only accesses to these variables",
	  "data-symbol" },
	{ 0 },
};

const struct flag analysis_filter_flags[] = {
	{ 0, "machine", "LIST", flag_add_filter, AT(filter), "only code of these: host, NAME or guest/PID",
	  "machine" },
	{ 0, "vm", "LIST", flag_add_filter, AT(filter), "only time spent for these VMs, on both sides",
	  "vm" },
	{ 'p', "pid", "LIST", flag_add_filter, AT(filter), "only these host processes", "pid" },
	{ 0, "tid", "LIST", flag_add_filter, AT(filter), "only these host threads", "tid" },
	{ 'c', "comms", "LIST", flag_add_filter, AT(filter), "only threads with these names", "comm" },
	{ 0, "comm", "LIST", flag_add_filter, AT(filter), NULL, "comm" },
	{ 0, "guest-pid", "LIST", flag_add_filter, AT(filter), "only these processes inside guests",
	  "guest-pid" },
	{ 0, "guest-comm", "LIST", flag_add_filter, AT(filter), "only guests' threads with these names",
	  "guest-comm" },
	{ 0, "guest-exe", "LIST", flag_add_filter, AT(filter), "only these programs inside guests",
	  "guest-exe" },
	{ 0, "guest-cgroup", "LIST", flag_add_filter, AT(filter),
	  "only these cgroups or services inside guests", "guest-cgroup" },
	{ 0, "guest-container", "LIST", flag_add_filter, AT(filter), "only these containers inside guests",
	  "guest-container" },
	{ 'd', "dsos", "LIST", flag_add_filter, AT(filter), "only these files or [modules]", "dso" },
	{ 0, "dso", "LIST", flag_add_filter, AT(filter), NULL, "dso" },
	{ 'S', "symbols", "LIST", flag_add_filter, AT(filter), "only these functions", "symbol" },
	{ 0, "symbol", "LIST", flag_add_filter, AT(filter), NULL, "symbol" },
	{ 'C', "cpu", "LIST", flag_add_filter, AT(filter), "only these host CPUs", "cpu" },
	{ 0, "vcpu", "LIST", flag_add_filter, AT(filter), "only these vCPUs", "vcpu" },

	{ 0, "time", "START,STOP", set_time, AT(options.time),
	  "seconds as script prints them, +SECONDS or N%" },
	{ 0 },
};

static struct progress start_progress(void *context, const char *path)
{
	struct progress_line *line = context;

	*line = (struct progress_line){ "reading", path, g_get_monotonic_time() };
	return progress_on_terminal(line);
}

void analysis_flags_init(struct analysis_flags *flags)
{
	GPtrArray *paths = g_ptr_array_new();

	*flags = (struct analysis_flags){
		.options = { .paths = paths,
			     .filter = &flags->filter,
			     .sinks = messages_to_stderr,
			     .start_progress = start_progress,
			     .progress_context = &flags->progress },
		.destination.recordings = paths,
		.periods = g_ptr_array_new_with_free_func(g_free),
	};
	filter_init(&flags->filter);
}

void analysis_flags_deinit(struct analysis_flags *flags)
{
	destination_deinit(&flags->destination);
	filter_deinit(&flags->filter);
	g_ptr_array_unref(flags->options.paths);
	g_ptr_array_unref(flags->periods);
	g_clear_pointer(&flags->options.parent, g_regex_unref);
	symbol_flags_deinit(&flags->options.sources);
}

/* Puts the periods of each directory in its place. */
static struct error *list_periods(struct analysis_flags *flags)
{
	struct analysis_options *options = &flags->options;
	g_autoptr(GPtrArray) given = g_ptr_array_copy(options->paths, NULL, NULL);

	g_ptr_array_set_size(options->paths, 0);
	for (size_t i = 0; i < given->len; i++) {
		bool has_periods = false;
		size_t listed = flags->periods->len;
		TRY(period_list(given->pdata[i], options->since_ns, options->until_ns, flags->periods,
				&has_periods));
		if (!has_periods)
			g_ptr_array_add(options->paths, given->pdata[i]);
		while (listed < flags->periods->len)
			g_ptr_array_add(options->paths, flags->periods->pdata[listed++]);
		options->paths_may_vanish |= has_periods;
	}
	return options->paths->len ? NULL : error_new("nothing was recorded in that time");
}

struct error *analysis_flags_settle(struct analysis_flags *flags)
{
	const char *path;

	flags->filter.off_cpu |= flags->filter.idle;
	flags->filter.hide_guests = sides_hide_guests(flags->sides);
	flags->filter.hide_host = sides_hide_host(flags->sides);
	if (flags->filter.hide_host && flags->filter.hide_guests)
		return error_new("these flags leave out both the host and the guests");
	if ((flags->options.since_ns || flags->options.until_ns) &&
	    (flags->options.time.start.kind || flags->options.time.stop.kind))
		return error_new("give either --time, or --since and --until");
	if (flags->options.until_ns && flags->options.since_ns >= flags->options.until_ns)
		return error_new("--until is not after --since");
	if (flags->options.paths->len)
		return flags->takes_periods ? list_periods(flags) : NULL;
	TRY(default_input_find(flags->sides, &path));
	if (!g_str_equal(path, DEFAULT_RECORDING))
		message_print("there is no " DEFAULT_RECORDING " here, so reading %s", path);
	return analysis_flags_add_input(flags, path);
}

struct error *analysis_flags_open(struct analysis_flags *flags, const struct pipeline_options *options,
				  struct analysis *analysis)
{
	TRY(analysis_flags_settle(flags));
	return analysis_init(analysis, &flags->options, options);
}
