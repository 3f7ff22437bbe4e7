#include "guest/linux/agent_watch.h"

#include "guest/linux/agent_files.h"
#include "host/base/clock.h"

#include <errno.h>

#define REST_NS (2 * SECOND_NS)
#define SILENT_REST_NS (30 * SECOND_NS) /* A request that is not answered holds the worker up for 10 s. */

void agent_watch_deinit(struct agent_watch *watch)
{
	agent_watch_forget(watch);
	error_destroy(watch->error);
}

void agent_watch_forget(struct agent_watch *watch)
{
	g_clear_pointer(&watch->boot_id, g_free);
	g_clear_pointer(&watch->files, file_source_destroy);
}

static bool is_silence(const struct error *err)
{
	return err && error_code(err) == ETIMEDOUT;
}

static void rest(struct agent_watch *watch, const struct error *err)
{
	watch->rests_until_ns = watch->link->now_ns + (is_silence(err) ? SILENT_REST_NS : REST_NS);
}

/* The boot id is read first, so that a reboot in between shows at the next poll. */
static struct error *ask(struct agent_watch *watch, const struct warnings *warnings,
			 struct kernel_symbols **ret)
{
	g_autofree char *boot_id = NULL;
	SCOPED(file_source_release) struct file_source *files = NULL;
	SCOPED(error_release) struct error *err = agent_files_boot_id(watch->link, &boot_id);

	if (is_silence(err))
		return TAKE(err);
	TRY(agent_files_read(watch->link, &files));
	TRY(agent_files_parse(files, warnings, ret));
	watch->boot_id = boot_id ? TAKE(boot_id) : g_strdup("");
	watch->files = TAKE(files);
	watch->booted_ns = agent_files_boot_time(watch->link);
	return NULL;
}

struct error *agent_watch_read(struct agent_watch *watch, const struct warnings *warnings,
			       struct kernel_symbols **ret)
{
	if (watch->link->now_ns >= watch->rests_until_ns) {
		error_destroy(watch->error);
		watch->error = ask(watch, warnings, ret);
		rest(watch, watch->error);
		if (!watch->error)
			return NULL;
	}
	return error_new("%s", watch->error ? error_message(watch->error) : "its agent is not asked yet");
}

/* An agent that refuses is no longer connected, as from the moment of a reset. A paused guest's is silent. */
enum linux_change agent_watch_poll(struct agent_watch *watch)
{
	g_autofree char *boot_id = NULL;

	if (!watch->boot_id)
		return LINUX_GONE;
	if (!*watch->boot_id || watch->link->now_ns < watch->rests_until_ns)
		return LINUX_STILL;
	SCOPED(error_release) struct error *err = agent_files_boot_id(watch->link, &boot_id);
	rest(watch, err);
	if (is_silence(err))
		return LINUX_STILL;
	if (!err && g_str_equal(boot_id, watch->boot_id))
		return LINUX_RUNS;
	watch->rests_until_ns = 0;
	return LINUX_GONE;
}
