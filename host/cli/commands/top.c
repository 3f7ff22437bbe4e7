#include "host/cli/commands.h"
#include "host/cli/flags/live_flags.h"
#include "host/cli/flags/output_flags.h"
#include "host/cli/messages.h"
#include "host/tui/screen.h"

#include <errno.h>

struct top_flags {
	struct live_flags shared;
	bool plain;
};

static const struct flag top_flag_table[] = {
	{ 'F', "freq", "HZ", flag_set_count,
	  offsetof(struct top_flags, shared.record.recording.recorder.sampling.frequency_hz),
	  "samples a second on each CPU (299)" },
	{ 'b', "stdio", NULL, flag_set_true, offsetof(struct top_flags, plain),
	  "plain text, as when stdout is no terminal" },
	{ 0 },
};

static const struct flag side_flag_table[] = {
	{ 0, "host", NULL, flag_set_true, offsetof(struct record_flags, sides.host), "only the host's code" },
	{ 0, "guest", NULL, flag_set_true, offsetof(struct record_flags, sides.guest), "only guests' code" },
	{ 0, "no-host", NULL, flag_set_true, offsetof(struct record_flags, sides.no_host) },
	{ 0, "no-guest", NULL, flag_set_true, offsetof(struct record_flags, sides.no_guest) },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof top [-p PID | --domain NAME] [FLAGS]",
	.description = "Shows where each VM's time goes, live. Enter opens a VM, and ? lists the keys.",
};

static struct dashboard *make_dashboard(struct live_interval *interval)
{
	return dashboard_create(&(struct interval){ interval->title, interval->pipeline, &interval->profile,
						    &interval->exits, interval->elapsed_ns, interval->lost });
}

static struct error *run_plain(const struct live_options *options)
{
	SCOPED(live_release) struct live *live = NULL;

	TRY(live_create(options, &live));
	while (!live_has_ended(live)) {
		struct live_interval *interval;
		TRY(live_wait(live, -1, &interval));
		if (!interval)
			continue;
		SCOPED(dashboard_release) struct dashboard *dashboard = make_dashboard(interval);
		fputs(interval->number > 1 ? "\n" : "", stdout);
		dashboard_write(dashboard, output_columns(stdout), stdout);
		if (fflush(stdout))
			return error_from_errno(errno, "cannot write the output");
	}
	return NULL;
}

static struct error *run_on_screen(struct live_options options)
{
	SCOPED(live_release) struct live *live = NULL;
	SCOPED(screen_release) struct screen *screen = NULL;

	options.keeps_messages = true;
	TRY(live_create(&options, &live));
	TRY(screen_create(&screen));
	while (!live_has_ended(live) && screen_read_keys(screen)) {
		struct live_interval *interval;
		screen_draw(screen, live_message(live));
		TRY(live_wait(live, STDIN_FILENO, &interval));
		if (interval)
			screen_show(screen, make_dashboard(interval));
	}
	return NULL;
}

int command_top(char **argv)
{
	struct top_flags flags = { 0 };
	struct live_flags *shared = &flags.shared;
	const struct flag_group groups[] = {
		{ "Target", record_process_flags, &shared->record },
		{ NULL, side_flag_table, &shared->record },
		{ "Guests", guest_flag_table, &shared->record.recording.guests },
		{ "Output", live_flag_table, shared },
		{ NULL, top_flag_table, &flags },
		{ "Symbols", symbol_flag_table, &shared->record.symbols },
		{ 0 },
	};

	live_flags_init(shared, argv);
	shared->record.recording.recorder.sampling.stacks = true;
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	struct error *err = status == FLAGS_PARSED ? record_flags_settle(&shared->record) : NULL;
	bool on_screen = !flags.plain && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
			 g_strcmp0(g_getenv("TERM"), "dumb");
	if (err)
		status = flags_misuse(argv[1], err);
	else if (status == FLAGS_PARSED)
		status = message_failure(on_screen ? run_on_screen(shared->live) : run_plain(&shared->live));
	live_flags_deinit(shared);
	return status;
}
