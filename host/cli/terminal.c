#include "host/cli/terminal.h"

#include "host/base/text.h"
#include "host/cli/messages.h"

#include <signal.h>
#include <sys/wait.h>

enum {
	FIRST_PROGRESS_US = 500000,
	NEXT_PROGRESS_US = 100000,
	LONGEST_PATH = 50,
	STATUS_NOT_FOUND = 127,
};

static bool is_dumb(void)
{
	return !g_strcmp0(g_getenv("TERM"), "dumb");
}

FILE *pager_open(void)
{
	const char *command = g_getenv("KVMPROF_PAGER") ? g_getenv("KVMPROF_PAGER") : g_getenv("PAGER");
	g_autofree char *less = command ? NULL : g_find_program_in_path("less");

	if (command ? !*command : !less || is_dumb())
		return NULL;
	/* less then ends at once if all fits, shows colour, leaves long lines whole, and keeps the screen. */
	g_setenv("LESS", "FRSX", FALSE);
	FILE *pager = popen(command ? command : "less", "we");
	/* Ctrl-C is now the pager's, and leaving it early is no failure. */
	if (pager) {
		signal(SIGINT, SIG_IGN);
		signal(SIGPIPE, SIG_IGN);
	}
	return pager;
}

struct error *pager_close(FILE *pager)
{
	int status = pclose(pager);

	return WIFEXITED(status) && WEXITSTATUS(status) == STATUS_NOT_FOUND
		       ? error_new("the pager was not found: set $PAGER, or give --no-pager")
		       : NULL;
}

bool colour_is_wanted(void)
{
	const char *refusal = g_getenv("NO_COLOR");

	return !(refusal && *refusal) && !is_dumb();
}

static void show_progress(void *context, uint64_t done, uint64_t total)
{
	struct progress_line *line = context;
	gint64 now_us = g_get_monotonic_time();

	if (done == total && line->is_shown)
		fputs("\r\033[K", stderr);
	if (done == total || now_us - line->last_us < (line->is_shown ? NEXT_PROGRESS_US : FIRST_PROGRESS_US))
		return;
	g_autofree char *printable = text_printable(line->path),
			*path = text_shorten(printable, LONGEST_PATH);
	fprintf(stderr, "\r" MESSAGE_PREFIX "%s %s: %.0f%%\033[K\r", line->doing, path,
		100.0 * (double)done / (double)total);
	line->last_us = now_us;
	line->is_shown = true;
}

struct progress progress_on_terminal(struct progress_line *line)
{
	return (struct progress){ isatty(STDERR_FILENO) && !is_dumb() ? show_progress : NULL, line };
}
