#include "guestmount/agent.h"

#include "guestmount/domains.h"
#include "guestmount/libvirt.h"
#include "guestmount/snapshot.h"
#include "host/base/clock.h"

#include <errno.h>
#include <jansson.h>
#include <libvirt/libvirt-qemu.h>

enum {
	CHUNK_SIZE = 256 << 10, /* libvirt refuses answers of several MiB. */
	MAX_FILE_SIZE = 64 << 20,
	ANSWER_SECONDS = 10,
};

struct agent {
	struct libvirt libvirt;
	void *library;
	uint64_t deadline_ns;
	bool answers; /* The last failure, if any, came at once, so the next call costs little. */
};

/* Takes @arguments over. The caller frees *@ret. */
static struct error *call(struct agent *agent, const char *command, json_t *arguments, json_t **ret)
{
	json_auto_t *request = json_pack("{ss so}", "execute", command, "arguments", arguments);
	g_autofree char *text = json_dumps(request, JSON_COMPACT);

	agent->answers = false;
	if (now_ns() > agent->deadline_ns)
		return error_from_errno(ETIMEDOUT, "its agent took more than %d s", AGENT_TOTAL_SECONDS);
	uint64_t start_ns = now_ns();
	g_autofree char *answer = LIBRARY_CALL(agent->library, virDomainQemuAgentCommand)(
		agent->libvirt.domain, text, ANSWER_SECONDS, 0);
	agent->answers = answer || now_ns() - start_ns < ANSWER_SECONDS * SECOND_NS / 2;
	if (!agent->answers)
		return error_from_errno(ETIMEDOUT, "its agent failed to answer within %d s", ANSWER_SECONDS);
	if (!answer)
		return libvirt_error(&agent->libvirt, "its agent failed");
	json_auto_t *parsed = json_loads(answer, 0, NULL);
	*ret = json_incref(json_object_get(parsed, "return"));
	return *ret ? NULL : error_new("its agent's answer makes no sense");
}

static struct error *read_to_end(struct agent *agent, json_t *handle, GByteArray *content)
{
	for (bool more = true; more;) {
		json_auto_t *chunk = NULL;
		size_t size = 0;
		TRY(call(agent, "guest-file-read",
			 json_pack("{sO si}", "handle", handle, "count", CHUNK_SIZE), &chunk));
		const char *encoded = json_string_value(json_object_get(chunk, "buf-b64"));
		g_autofree guchar *bytes = g_base64_decode(encoded ? encoded : "", &size);
		g_byte_array_append(content, bytes, (guint)size);
		if (content->len > MAX_FILE_SIZE)
			return error_new("its agent sent more than the limit of %d MiB", MAX_FILE_SIZE >> 20);
		more = size && !json_is_true(json_object_get(chunk, "eof"));
	}
	return NULL;
}

static struct error *fetch(struct agent *agent, const char *path, struct file_source *snapshot)
{
	g_autoptr(GByteArray) content = g_byte_array_new();
	json_auto_t *handle = NULL, *closed = NULL;

	TRY(call(agent, "guest-file-open", json_pack("{ss ss}", "path", path, "mode", "r"), &handle));
	struct error *err = read_to_end(agent, handle, content);
	uint64_t to_close_ns = now_ns() + SECOND_NS;
	agent->deadline_ns = MAX(agent->deadline_ns, to_close_ns); /* Always close. */
	error_destroy(call(agent, "guest-file-close", json_pack("{sO}", "handle", handle), &closed));
	if (!err)
		snapshot_add(snapshot, path, g_byte_array_free_to_bytes(TAKE(content)));
	return err;
}

static void agent_deinit(struct agent *agent)
{
	libvirt_deinit(&agent->libvirt);
}

/* Looking the domain up first puts a limit on the wait for a libvirt that hangs. */
static struct error *agent_init(struct agent *agent, const struct agent_address *address)
{
	SCOPED(domain_release) struct domain *domain = NULL;

	agent->deadline_ns = now_ns() + AGENT_TOTAL_SECONDS * SECOND_NS;
	TRY(domain_find_running(address->uri, address->name, address->uuid, &domain));
	TRY(libvirt_init(&agent->libvirt, address->uri, true, domain->uuid));
	return library_load("libvirt-qemu.so.0", "libvirt0", &agent->library);
}

struct error *agent_boot_id(const struct agent_address *address, char **ret)
{
	static const char path[] = "/proc/sys/kernel/random/boot_id";
	SCOPED(agent_deinit) struct agent agent = { 0 };
	SCOPED(file_source_release) struct file_source *snapshot = snapshot_create("agent:");
	g_autoptr(GBytes) id = NULL;

	TRY(agent_init(&agent, address));
	TRY(fetch(&agent, path, snapshot));
	TRY(file_source_read(snapshot, path, MAX_FILE_SIZE, &id));
	*ret = g_strdup(g_bytes_get_data(id, NULL));
	return NULL;
}

struct error *agent_snapshot(const struct agent_address *address, struct file_source **ret)
{
	static const char *const optional[] = { "/proc/modules", "/proc/version", "/sys/kernel/notes" };
	SCOPED(agent_deinit) struct agent agent = { 0 };
	SCOPED(file_source_release) struct file_source *snapshot = snapshot_create("agent:");

	TRY(agent_init(&agent, address));
	TRY(fetch(&agent, "/proc/kallsyms", snapshot));
	for (size_t i = 0; i < G_N_ELEMENTS(optional) && agent.answers; i++)
		error_destroy(fetch(&agent, optional[i], snapshot));
	*ret = TAKE(snapshot);
	return NULL;
}
