#include "host/cli/out_of_memory.h"

#include <errno.h>
#include <glib.h>
#include <jansson.h>
#include <signal.h>
#include <unistd.h>

static G_NORETURN void give_up(void)
{
	static const char message[] =
		"kvmprof: out of memory. A report needs less with fewer keys, a filter or a shorter time\n";

	TEMP_FAILURE_RETRY(write(STDERR_FILENO, message, sizeof(message) - 1));
	_exit(1);
}

static GLogWriterOutput write_log(GLogLevelFlags level, const GLogField *fields, size_t count, void *context)
{
	for (size_t i = 0; level & G_LOG_LEVEL_ERROR && i < count; i++) {
		if (g_str_equal(fields[i].key, "MESSAGE") && (strstr(fields[i].value, "failed to allocate") ||
							      strstr(fields[i].value, "out of memory")))
			give_up();
	}
	return g_log_writer_default(level, fields, count, context);
}

/* GLib aborts where it has no memory left for its message. */
static void on_abort(int number)
{
	if (errno == ENOMEM)
		give_up();
}

void out_of_memory_catch(void)
{
	g_log_set_writer_func(write_log, NULL, NULL);
	sigaction(SIGABRT, &(struct sigaction){ .sa_handler = on_abort, .sa_flags = SA_RESETHAND }, NULL);
	/* jansson would leave out what it has no memory for. */
	json_set_alloc_funcs(g_malloc, g_free);
}
