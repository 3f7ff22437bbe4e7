#include "guestmount/agent.h"

#include "guestmount/domains.h"
#include "guestmount/libvirt.h"
#include "host/base/clock.h"

#include <errno.h>
#include <jansson.h>
#include <libvirt/libvirt-qemu.h>

enum {
	CHUNK_SIZE = 256 << 10, /* libvirt refuses answers of several MiB. */
	ANSWER_SECONDS = 10,
};

struct agent {
	struct libvirt libvirt;
	void *library;
	uint64_t deadline_ns;
};

/* Looking the domain up first puts a limit on the wait for a libvirt that hangs. */
struct error *agent_create(const char *uri, const char *name, const char *uuid, struct agent **ret)
{
	SCOPED(agent_release) struct agent *agent = g_new0(struct agent, 1);
	SCOPED(domain_release) struct domain *domain = NULL;

	agent->deadline_ns = now_ns() + AGENT_TOTAL_SECONDS * SECOND_NS;
	TRY(domain_find_running(uri, name, uuid, &domain));
	TRY(libvirt_init(&agent->libvirt, uri, true, domain->uuid));
	TRY(library_load("libvirt-qemu.so.0", "libvirt0", &agent->library));
	*ret = TAKE(agent);
	return NULL;
}

void agent_destroy(struct agent *agent)
{
	libvirt_deinit(&agent->libvirt);
	g_free(agent);
}

/* Takes @arguments over. libvirt's code for a refusal differs between releases, so the time tells it from
 * silence. */
static struct error *call(struct agent *agent, const char *command, json_t *arguments, char **ret)
{
	json_auto_t *request = json_pack("{ss so}", "execute", command, "arguments", arguments);
	g_autofree char *text = json_dumps(request, JSON_COMPACT);
	uint64_t start_ns = now_ns();

	if (!text)
		return error_new("its agent cannot be asked that");
	if (start_ns > agent->deadline_ns)
		return error_from_errno(ETIMEDOUT, "its agent took more than %d s", AGENT_TOTAL_SECONDS);
	*ret = LIBRARY_CALL(agent->library, virDomainQemuAgentCommand)(agent->libvirt.domain, text,
								       ANSWER_SECONDS, 0);
	if (*ret)
		return NULL;
	if (now_ns() - start_ns >= ANSWER_SECONDS * SECOND_NS / 2)
		return error_from_errno(ETIMEDOUT, "its agent failed to answer within %d s", ANSWER_SECONDS);
	return libvirt_error(&agent->libvirt, "its agent failed");
}

struct error *agent_open_file(struct agent *agent, const char *path, char **ret)
{
	return call(agent, "guest-file-open", json_pack("{ss ss}", "path", path, "mode", "r"), ret);
}

struct error *agent_read_file(struct agent *agent, int64_t handle, char **ret)
{
	return call(agent, "guest-file-read",
		    json_pack("{sI si}", "handle", (json_int_t)handle, "count", CHUNK_SIZE), ret);
}

/* A file is closed even past the deadline, as the agent would keep it open for good. */
struct error *agent_close_file(struct agent *agent, int64_t handle, char **ret)
{
	uint64_t deadline_ns = agent->deadline_ns;

	agent->deadline_ns = UINT64_MAX;
	struct error *err =
		call(agent, "guest-file-close", json_pack("{sI}", "handle", (json_int_t)handle), ret);
	agent->deadline_ns = deadline_ns;
	return err;
}
