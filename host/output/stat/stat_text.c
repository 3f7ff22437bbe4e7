#include "host/analysis/overview.h"
#include "host/base/text.h"
#include "host/output/grid.h"
#include "host/output/stat/stat.h"
#include "host/output/summary_text.h"

#include <inttypes.h>

#define LEAST_CULPRIT_PERCENT 1.0
#define MOST_CULPRITS 10
#define NOTABLE_WAIT_SHARE 100

struct section {
	const char *heading; /* Or NULL. */
	struct key_list keys;
	enum exit_choice choice;
	bool culprits; /* Only the first rows, with their count and total. */
	double percent_limit;
};

static void write_title(const struct stat_report *report, struct exit_figures shown, FILE *out)
{
	static const char *const things[] = { "exit", "port access", "MMIO access", "MSR access" };
	const char *hostname = report->pipeline->recording->metadata.hostname;
	uint64_t all = report->profile->all;
	g_autoptr(GString) title = g_string_new(NULL);

	g_string_append_printf(title, "%s: %" PRIu64, report->title, shown.count);
	if (shown.count != all)
		g_string_append_printf(title, " of %" PRIu64, all);
	g_string_append_printf(title, " %s%s%s in %.2f s", things[report->device],
			       report->device && all != 1 ? "e" : "", text_plural(all),
			       (double)report->elapsed_ns / 1e9);
	if (hostname)
		g_string_append_printf(title, " on %s", hostname);
	if (report->lost)
		g_string_append_printf(title, "; %" PRIu64 " records were lost, so some are missing",
				       report->lost);
	paragraph_write("", title->str, report->columns, out);
}

static void add_row(struct grid *grid, const struct section *section, const struct exit_table *table,
		    const struct exit_row *row)
{
	const uint64_t times[] = { row->figures.total_ns, exit_figures_mean(row->figures), row->p50_ns,
				   row->p99_ns, row->figures.max_ns };

	if (section->choice != ONLY_HALTS)
		grid_add_cell(grid, "%.1f%%", exit_table_percent(table, row->figures));
	grid_add_cell(grid, "%" PRIu64, row->figures.count);
	for (size_t i = 0; i < (section->culprits ? 1 : G_N_ELEMENTS(times)); i++)
		grid_add_cell(grid, "%s", row->figures.timed ? text_duration(times[i]).text : NO_VALUE);
	for (size_t k = 0; k < section->keys.count; k++)
		grid_add_cell(grid, "%s", row->values[k]);
}

static void write_section(const struct stat_report *report, const struct section *section, FILE *out)
{
	static const char *const times[] = { "Total", "Mean", "Median", "99%", "Max" };
	SCOPED(exit_table_deinit) struct exit_table table;
	SCOPED(grid_deinit) struct grid grid;
	size_t shown = 0, hidden = 0;

	exit_table_init(&table, report->pipeline, report->profile,
			&(struct exit_request){ &section->keys, section->choice, report->ranking });
	grid_init(&grid);
	if (!table.rows->len)
		return;
	if (section->choice != ONLY_HALTS)
		grid_add_column(&grid, "Share", ALIGN_RIGHT);
	grid_add_column(&grid, "Count", ALIGN_RIGHT);
	for (size_t i = 0; i < (section->culprits ? 1 : G_N_ELEMENTS(times)); i++)
		grid_add_column(&grid, times[i], ALIGN_RIGHT);
	for (size_t k = 0; k < section->keys.count; k++)
		grid_add_column(&grid, section->keys.at[k]->heading,
				section->keys.at[k]->numeric ? ALIGN_RIGHT : ALIGN_LEFT);
	for (size_t i = 0; i < table.rows->len; i++) {
		const struct exit_row *row = exit_table_row(&table, i);
		double of_count = 100.0 * (double)row->figures.count / (double)table.total.count;

		if (MAX(exit_table_percent(&table, row->figures), of_count) < section->percent_limit ||
		    (section->culprits && shown == MOST_CULPRITS)) {
			hidden++;
			continue;
		}
		add_row(&grid, section, &table, row);
		shown++;
	}

	fprintf(out, "\n%s", section->heading ? section->heading : "");
	grid_write(&grid, report->columns, out);
	if (hidden && section->culprits)
		fprintf(out, "%zu more; --sort with culprit lists them\n", hidden);
	else if (hidden)
		fprintf(out, "%zu more row%s under %g%% of both time and count\n", hidden,
			text_plural(hidden), section->percent_limit);
}

static struct key_list with_keys(struct key_list keys, const char *const *names)
{
	for (; *names; names++)
		keys.at[keys.count++] = key_find(*names);
	return keys;
}

static void write_sections(const struct stat_report *report, FILE *out)
{
	const char *const *more = report->device ? (const char *[]){ "symbol", NULL }
						 : (const char *[]){ "target", "culprit", NULL };
	double limit = report->percent_limit;

	write_section(report, &(struct section){ NULL, report->keys, NO_HALTS, false, limit }, out);
	if (!report->keys_are_given)
		write_section(report,
			      &(struct section){ "Who caused them:\n", with_keys(report->keys, more),
						 NO_HALTS, true, MAX(limit, LEAST_CULPRIT_PERCENT) },
			      out);
	write_section(report,
		      &(struct section){ "Halts, which are idleness unless they are short and many:\n",
					 report->keys, ONLY_HALTS, false, limit },
		      out);
}

static bool has_nested_guests(const struct exits *exits)
{
	bool found = false;

	for (size_t i = 0; i < exits->vcpus->len; i++)
		found |= ((const struct vcpu *)exits->vcpus->pdata[i])->pairing.runs_guests;
	return found;
}

static void write_remarks(const struct stat_report *report, struct exit_figures shown, FILE *out)
{
	const struct traces *traces = &report->pipeline->exits->context.traces;
	const struct exit_profile *profile = report->profile;
	uint64_t untimed = shown.count - shown.timed, bare = profile->all - profile->with_stack;
	g_autoptr(GString) text = g_string_new(NULL);

	if (untimed && !traces->has[TRACE_ENTRY])
		g_string_append(text, "The recording has no kvm:kvm_entry events, so there are no times. ");
	else if (untimed && !profile->last)
		g_string_append_printf(
			text, "%" PRIu64 " had no entry after %s%s, and %s counted but not timed. ", untimed,
			untimed == 1 ? "it" : "them", report->lost ? " or came near a loss" : "",
			untimed == 1 ? "is" : "are");
	if (shown.waited_ns && shown.waited_ns >= shown.total_ns / NOTABLE_WAIT_SHARE)
		g_string_append_printf(
			text, "Of the %s of all these, %s were waits for a host CPU or for quota. ",
			text_duration(shown.total_ns).text, text_duration(shown.waited_ns).text);
	if (report->pipeline->has_stacks && !traces->has[TRACE_STACK])
		g_string_append(text,
				"The recording has no stacks at exits, which need kvmprof's BPF sampler. ");
	else if (report->pipeline->has_stacks && bare && !profile->last)
		g_string_append_printf(text,
				       "%" PRIu64 " of %" PRIu64 " have no stack, and stand under [cut]. ",
				       bare, profile->all);
	if (!traces->has[TRACE_NESTED] && has_nested_guests(report->pipeline->exits))
		g_string_append(text, "A guest runs guests of its own, and without kvm:kvm_nested_vmexit "
				      "events their exits look like its own, so all stand under [cut]. "
				      "kvmprof stat record tells them apart. ");
	if (text->len) {
		fputc('\n', out);
		paragraph_write("", g_strchomp(text->str), report->columns, out);
	}
}

void stat_text_verdicts(const struct stat_report *report, FILE *out)
{
	g_autofree char *text = report->verdicts ? verdicts_text(report->pipeline, report->verdicts) : NULL;

	if (text)
		fprintf(out, "%s\n", text);
}

void stat_text(const struct stat_report *report, FILE *out)
{
	g_autoptr(GArray) unresolved = exit_profile_unresolved(report->profile, report->pipeline);
	struct exit_figures shown = { 0 };

	for (size_t i = 0; i < report->profile->buckets->len; i++) {
		if (exit_profile_bucket(report->profile, i)->is_shown)
			exit_figures_add(&shown, exit_profile_bucket(report->profile, i)->figures);
	}
	stat_text_verdicts(report, out);
	write_title(report, shown, out);
	if (!report->profile->last) {
		stat_write_vcpus(report, out);
		stat_write_disks(report, out);
	}
	stat_write_listed(report, out);
	if (report->tree && shown.count) {
		fputc('\n', out);
		stat_write_tree(report, out);
	} else if (!report->profile->last) {
		write_sections(report, out);
	}
	write_remarks(report, shown, out);
	unresolved_write(unresolved, shown.count, "exit", report->all_unresolved, report->columns, out);
}
