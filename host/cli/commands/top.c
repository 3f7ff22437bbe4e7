#include "host/cli/commands.h"
#include "host/cli/flags/output_flags.h"
#include "host/cli/messages.h"
#include "host/session/live.h"
#include "host/tui/screen.h"

#include <errno.h>

struct top_flags {
	struct live live;
	bool plain;
};

static const struct flag top_flag_table[] = {
	{ 'F', "freq", "HZ", flag_set_count,
	  offsetof(struct top_flags, live.record.options.sampling.frequency_hz),
	  "samples a second on each CPU (299)" },
	{ 'b', "stdio", NULL, flag_set_true, offsetof(struct top_flags, plain),
	  "plain text, as when stdout is no terminal" },
	{ 0 },
};

static const struct flag side_flag_table[] = {
	{ 0, "host", NULL, flag_set_true, offsetof(struct record_flags, host), "only the host's code" },
	{ 0, "guest", NULL, flag_set_true, offsetof(struct record_flags, guest), "only guests' code" },
	{ 0, "no-host", NULL, flag_set_true, offsetof(struct record_flags, no_host) },
	{ 0, "no-guest", NULL, flag_set_true, offsetof(struct record_flags, no_guest) },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof top [-p PID | --domain NAME] [FLAGS]",
	.description = "Shows where each VM's time goes, live. Enter opens a VM, and ? lists the keys.",
};

static struct dashboard *make_dashboard(struct live *live)
{
	return dashboard_create(&(struct interval){ live->title, live->pipeline, &live->profile, &live->exits,
						    live->elapsed_ns, live->lost });
}

static struct error *run_plain(struct live *live)
{
	TRY(live_start(live));
	while (!live->has_ended) {
		bool is_new;
		TRY(live_wait(live, -1, &is_new));
		if (!is_new)
			continue;
		SCOPED(dashboard_release) struct dashboard *dashboard = make_dashboard(live);
		fputs(live->frames_made > 1 ? "\n" : "", stdout);
		dashboard_write(dashboard, output_columns(stdout), stdout);
		if (fflush(stdout))
			return error_from_errno(errno, "cannot write the output");
	}
	return NULL;
}

static struct error *run_on_screen(struct live *live)
{
	SCOPED(screen_release) struct screen *screen = NULL;

	live->keeps_messages = true;
	TRY(live_start(live));
	TRY(screen_create(&screen));
	while (!live->has_ended && screen_read_keys(screen)) {
		bool is_new;
		screen_draw(screen, live->message);
		TRY(live_wait(live, STDIN_FILENO, &is_new));
		if (is_new)
			screen_show(screen, make_dashboard(live));
	}
	return NULL;
}

int command_top(char **argv)
{
	struct top_flags flags = { 0 };
	struct live *live = &flags.live;
	const struct flag_group groups[] = {
		{ "Target", record_process_flags, &live->record },
		{ NULL, side_flag_table, &live->record },
		{ "Guests", guest_flag_table, &live->record.guests },
		{ "Output", live_flag_table, live },
		{ NULL, top_flag_table, &flags },
		{ "Symbols", symbol_flag_table, &live->record.symbols },
		{ 0 },
	};

	live_init(live, argv);
	live->record.options.sampling.stacks = true;
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	struct error *err = status == FLAGS_PARSED ? record_flags_settle(&live->record) : NULL;
	bool on_screen = !flags.plain && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
			 g_strcmp0(g_getenv("TERM"), "dumb");
	if (err)
		status = flags_misuse(argv[1], err);
	else if (status == FLAGS_PARSED)
		status = message_failure(on_screen ? run_on_screen(live) : run_plain(live));
	live_deinit(live);
	return status;
}
