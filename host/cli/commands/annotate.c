#include "host/analysis/overview.h"
#include "host/base/directory_source.h"
#include "host/base/suggest.h"
#include "host/cli/commands.h"
#include "host/cli/flags/analysis_flags.h"
#include "host/cli/flags/stat_flags.h"
#include "host/cli/messages.h"
#include "host/cli/terminal.h"
#include "host/output/annotate/annotation_formats.h"

/* For a run with no SYMBOL. */
#define DEFAULT_TOP 5
#define DEFAULT_CONTEXT 3

#define NO_EVENT UINT32_MAX

enum annotate_format {
	ANNOTATE_TEXT,
	ANNOTATE_CSV,
	ANNOTATE_JSON,
};

enum syntax {
	SYNTAX_ATT,
	SYNTAX_INTEL,
};

struct annotate_flags {
	GPtrArray *symbols;
	enum annotate_format format;
	enum syntax syntax;
	uint64_t top; /* 0 unless it is given. */
	size_t context;
	bool has_context, shows_bytes, no_source;
	const char *source_dir;
	struct filter exit_filter;
};

static struct error *set_format(const struct flag *flag, const char *value, void *field)
{
	return flag_choose(value, (const char *[]){ "text", "csv", "json", NULL }, field);
}

static struct error *set_syntax(const struct flag *flag, const char *value, void *field)
{
	return flag_choose(value, (const char *[]){ "att", "intel", NULL }, field);
}

static struct error *set_context(const struct flag *flag, const char *value, void *settings)
{
	struct annotate_flags *flags = settings;
	guint64 rows = WHOLE_FUNCTION;

	if (!g_str_equal(value, "all") && !g_ascii_string_to_unsigned(value, 10, 0, INT32_MAX, &rows, NULL))
		return error_new("\"%s\" is neither a whole number nor all", value);
	flags->has_context = true;
	flags->context = rows;
	return NULL;
}

#define AT(field) offsetof(struct annotate_flags, field)

static const struct flag annotate_flag_table[] = {
	{ 0, "format", "FORMAT", set_format, AT(format), "text, csv or json" },
	{ 0, "top", "N", flag_set_count, AT(top),
	  "only the N busiest functions (" G_STRINGIFY(DEFAULT_TOP) " with no SYMBOL)" },
	{ 0, "context", "N", set_context, 0,
	  "rows around each count, or all (" G_STRINGIFY(DEFAULT_CONTEXT) " with no SYMBOL)" },
	{ 'M', "disassembler-style", "STYLE", set_syntax, AT(syntax), "att or intel" },
	{ 0, "asm-raw", NULL, flag_set_true, AT(shows_bytes), "also each instruction's bytes" },
	{ 0, "no-source", NULL, flag_set_true, AT(no_source), "no source lines" },
	{ 0, "source-dir", "DIR", flag_set_text, AT(source_dir), "look for source files in this tree first" },
	{ 's', "function", "SYMBOL", flag_add_text, AT(symbols) },
	{ 0, "source", NULL, flag_ignore },
	{ 0, "stdio", NULL, flag_ignore },
	{ 'l', "print-line", NULL, flag_ignore },
	{ 'n', "show-nr-samples", NULL, flag_ignore },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof annotate [-i FILE] [SYMBOL...] [FLAGS]",
	.description = "Shows a function's instructions and source lines, with their samples and exits.\n"
		       "With no SYMBOL, shows the busy parts of the busiest functions.",
	.operands = OPERANDS_ANYWHERE,
};

/* An exit that the CPU gave no address for belongs to no instruction. */
static void add_exit(void *profile, const struct exit *exit)
{
	if (!exit->borrows_address)
		exit_profile_add(profile, exit);
}

/* The periods of two events cannot be added, so the first that has samples is taken. */
static uint32_t choose_event(const struct analysis *analysis, const struct profile *profile)
{
	uint32_t first = NO_EVENT, last = 0;

	for (size_t i = 0; i < profile->buckets->len; i++) {
		first = MIN(first, profile_bucket(profile, i)->sample.event);
		last = MAX(last, profile_bucket(profile, i)->sample.event);
	}
	if (first < last && !analysis->options->quiet)
		warnings_add(&notices_to_stderr,
			     "showing the samples of %s; --event chooses another, such as %s",
			     pipeline_event(analysis->pipeline, first)->name,
			     pipeline_event(analysis->pipeline, last)->name);
	return first;
}

struct counted {
	struct hot_functions functions;
	const char *event; /* Or NULL. */
	GArray *unresolved;
};

static void counted_deinit(struct counted *counted)
{
	hot_functions_deinit(&counted->functions);
	g_clear_pointer(&counted->unresolved, g_array_unref);
}

static struct error *count(const struct analysis *analysis, const struct annotate_flags *flags,
			   struct counted *ret)
{
	const struct pipeline *pipeline = analysis->pipeline;
	struct key_list keys = { 0 };
	SCOPED(profile_deinit) struct profile profile;

	filter_add_keys(analysis->filter, &keys);
	SCOPED(exit_profile_deinit) struct exit_profile exits = { key_list_has(&keys, key_find("cpu")) };
	struct pipeline_options options = {
		.samples = key_list_has(&keys, key_find("event")) ? ALL_SAMPLES : PROFILE_SAMPLES,
		.exits = { add_exit, &exits },
		.details = key_list_details(&keys),
	};
	profile_init(&profile, exits.by_cpu, options.details);
	exit_profile_init(&exits);
	TRY(analysis_run(analysis, options, profile_add, &profile));
	profile_select(&profile, pipeline, NULL, analysis->filter);

	uint32_t event = choose_event(analysis, &profile);
	struct unresolved_counter unresolved = unresolved_counter_make();
	for (size_t i = 0; i < profile.buckets->len; i++) {
		const struct bucket *bucket = profile_bucket(&profile, i);
		if (bucket->sample.event != event)
			continue;
		hot_functions_add_samples(&ret->functions, bucket);
		unresolved_counter_add(
			&unresolved, names_frame(pipeline->names, bucket->sample.location)->unresolved_reason,
			bucket->counts.samples);
	}
	/* Exits have none of a sample's details, and --event does not choose among them. */
	for (size_t i = 0; !options.details && i < exits.buckets->len; i++) {
		struct exit_bucket bucket = *exit_profile_bucket(&exits, i);
		bucket.at.event = event == NO_EVENT ? bucket.at.event : event;
		if (!filter_accepts(analysis->filter, pipeline, &bucket.at) ||
		    !filter_accepts(&flags->exit_filter, pipeline, &bucket.at))
			continue;
		hot_functions_add_exits(&ret->functions, &bucket);
		if (event == NO_EVENT)
			unresolved_counter_add(
				&unresolved,
				names_frame(pipeline->names, bucket.at.location)->unresolved_reason,
				bucket.figures.count);
	}
	hot_functions_finish(&ret->functions);
	ret->event = event == NO_EVENT
			     ? NULL
			     : names_format(pipeline->names, "%s", pipeline_event(pipeline, event)->name);
	ret->unresolved = unresolved_counter_finish(&unresolved);
	filter_explain_nothing(analysis->filter, &warnings_to_stderr);
	filter_explain_nothing(&flags->exit_filter, &warnings_to_stderr);
	return NULL;
}

static bool is_among(GPtrArray *names, const char *name)
{
	return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
}

static struct error *choose_functions(const struct hot_functions *functions, GPtrArray *symbols,
				      GPtrArray *chosen)
{
	g_autoptr(GPtrArray) known = g_ptr_array_new();

	for (size_t i = 0; i < functions->all->len; i++) {
		struct hot_function *function = hot_functions_at(functions, i);
		g_ptr_array_add(known, (void *)function->frame->symbol);
		if (!symbols->len || is_among(symbols, function->frame->symbol))
			g_ptr_array_add(chosen, function);
	}
	for (size_t i = 0; i < symbols->len; i++) {
		if (is_among(known, symbols->pdata[i]))
			continue;
		g_autofree char *suggestion = suggest_text(symbols->pdata[i], known);
		return error_new("no sample or exit is in a function named \"%s\"%s; kvmprof report --sort "
				 "symbol lists those that have samples",
				 (const char *)symbols->pdata[i], suggestion);
	}
	return chosen->len ? NULL : error_new("no sample or exit is in a function that has a name");
}

static struct error *write_report(struct analysis_flags *shared, enum annotate_format format,
				  struct annotate_report *report)
{
	static void (*const writers[])(const struct annotate_report *,
				       FILE *) = { annotate_text, annotate_csv, annotate_json };
	FILE *out;

	TRY(destination_open(&shared->destination, &out));
	report->warnings = shared->options.quiet ? &warnings_to_nowhere : &warnings_to_stderr;
	report->columns = destination_columns(&shared->destination);
	report->colour = destination_is_terminal(&shared->destination) && colour_is_wanted();
	writers[format](report, out);
	return destination_close(&shared->destination, out);
}

static struct error *run(struct analysis_flags *shared, const struct annotate_flags *flags)
{
	SCOPED(analysis_deinit) struct analysis analysis = { 0 };
	SCOPED(file_source_release) struct file_source *tree = NULL;
	g_autoptr(GPtrArray) chosen = g_ptr_array_new();
	bool is_survey = !flags->symbols->len && !filter_uses(&shared->filter, key_find("symbol"));

	if (flags->source_dir)
		TRY(error_wrap(directory_source_create(flags->source_dir, &tree), "--source-dir"));
	TRY(analysis_flags_open(shared, &(struct pipeline_options){ 0 }, &analysis));
	SCOPED(counted_deinit) struct counted counted = { 0 };
	hot_functions_init(&counted.functions, analysis.pipeline);
	TRY(count(&analysis, flags, &counted));
	SCOPED(error_release)
	struct error *err = choose_functions(&counted.functions, flags->symbols, chosen);
	/* The function that the user is looking for may be among the unnamed samples. */
	analysis_warn_of_unresolved(
		&analysis,
		g_array_set_size(counted.unresolved, err || is_survey ? counted.unresolved->len : 0));
	if (err)
		return TAKE(err);

	size_t found = chosen->len, most = flags->top ? flags->top : is_survey ? DEFAULT_TOP : found;
	SCOPED(source_files_release)
	struct source_files *sources = flags->no_source ? NULL : source_files_create(tree);
	struct annotate_report report = {
		.annotator = { analysis.pipeline, sources, flags->syntax == SYNTAX_INTEL },
		.functions = chosen,
		.total = counted.functions.total,
		.event = counted.event,
		.context = flags->has_context ? flags->context
			   : is_survey	      ? DEFAULT_CONTEXT
					      : WHOLE_FUNCTION,
		.shows_bytes = flags->shows_bytes,
	};
	g_ptr_array_set_size(chosen, (int)MIN(found, most));
	TRY(write_report(shared, flags->format, &report));
	if (found > most && !flags->top && !analysis.options->quiet)
		warnings_add(&notices_to_stderr,
			     "these are the busiest %zu of %zu functions. Give a SYMBOL, or --top N", most,
			     found);
	return NULL;
}

int command_annotate(char **argv)
{
	g_autoptr(GPtrArray) symbols = g_ptr_array_new();
	struct annotate_flags flags = { symbols };
	SCOPED(analysis_flags_deinit) struct analysis_flags shared;
	const struct flag_group groups[] = {
		{ "Files", analysis_file_flags, &shared },
		{ "Output", annotate_flag_table, &flags },
		{ "Filters", sample_filter_flags, &shared },
		{ NULL, analysis_filter_flags, &shared },
		{ "Filters for exits", exit_filter_flags, &flags.exit_filter },
		{ "Symbols", symbol_flag_table, &shared.options.sources },
		{ 0 },
	};
	char **operands = NULL;

	analysis_flags_init(&shared);
	filter_init(&flags.exit_filter);
	int status = flags_parse(argv + 1, &usage, groups, &operands);
	for (; operands && *operands; operands++)
		g_ptr_array_add(symbols, *operands);
	if (status == FLAGS_PARSED)
		status = message_failure(run(&shared, &flags));
	filter_deinit(&flags.exit_filter);
	return status;
}
