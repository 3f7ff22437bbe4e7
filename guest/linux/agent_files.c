#include "guest/linux/agent_files.h"

#include "guestmount/snapshot.h"
#include "host/base/clock.h"

#include <errno.h>
#include <jansson.h>

enum {
	MAX_FILE_SIZE = 64 << 20
};

/* The caller frees *@ret. */
static struct error *ask(struct link *link, struct request request, json_t **ret)
{
	struct cursor answer;

	TRY(link_ask(link, request, &answer));
	json_auto_t *parsed = json_loads(cursor_string(&answer), 0, NULL);
	*ret = json_incref(json_object_get(parsed, "return"));
	return *ret ? NULL : error_new("its agent's answer makes no sense");
}

static struct error *read_to_end(struct link *link, uint64_t handle, GByteArray *content)
{
	for (bool more = true; more;) {
		json_auto_t *chunk = NULL;
		size_t size = 0;
		TRY(ask(link, (struct request){ ASK_AGENT_READ, { handle } }, &chunk));
		const char *encoded = json_string_value(json_object_get(chunk, "buf-b64"));
		g_autofree guchar *bytes = g_base64_decode(encoded ? encoded : "", &size);
		bytes_put(content, bytes, size);
		if (content->len > MAX_FILE_SIZE)
			return error_new("its agent sent more than the limit of %d MiB", MAX_FILE_SIZE >> 20);
		more = size && !json_is_true(json_object_get(chunk, "eof"));
	}
	return NULL;
}

static struct error *fetch(struct link *link, const char *path, GBytes **ret)
{
	g_autoptr(GByteArray) content = g_byte_array_new();
	json_auto_t *opened = NULL;

	TRY(ask(link, (struct request){ ASK_AGENT_OPEN, { 0 }, path, strlen(path) + 1 }, &opened));
	uint64_t handle = (uint64_t)json_integer_value(opened);
	struct error *err = read_to_end(link, handle, content);
	error_destroy(link_ask(link, (struct request){ ASK_AGENT_CLOSE, { handle } }, NULL));
	if (!err)
		*ret = g_byte_array_free_to_bytes(TAKE(content));
	return err;
}

struct error *agent_files_boot_id(struct link *link, char **ret)
{
	g_autoptr(GBytes) id = NULL;

	TRY(fetch(link, "/proc/sys/kernel/random/boot_id", &id));
	*ret = g_compute_checksum_for_bytes(G_CHECKSUM_MD5, id);
	return NULL;
}

uint64_t agent_files_boot_time(struct link *link)
{
	uint64_t asked_ns = link->now_ns;
	g_autoptr(GBytes) uptime = NULL;

	if (error_discard(fetch(link, "/proc/uptime", &uptime)) || !g_bytes_get_size(uptime))
		return 0;
	g_autofree char *text = g_strndup(g_bytes_get_data(uptime, NULL), g_bytes_get_size(uptime));
	double uptime_ns = g_ascii_strtod(text, NULL) * SECOND_NS;
	return uptime_ns > 0 && uptime_ns < (double)asked_ns ? asked_ns - (uint64_t)uptime_ns : 0;
}

/* Only kallsyms, which comes first, is needed. */
struct error *agent_files_read(struct link *link, struct file_source **ret)
{
	SCOPED(file_source_release) struct file_source *snapshot = snapshot_create("agent:");

	for (const char *const *path = snapshot_kernel_files; *path; path++) {
		GBytes *content;
		SCOPED(error_release) struct error *err = fetch(link, *path, &content);
		if (!err)
			snapshot_add(snapshot, *path, content);
		else if (path == snapshot_kernel_files)
			return TAKE(err);
		else if (error_code(err) == ETIMEDOUT)
			break;
	}
	*ret = TAKE(snapshot);
	return NULL;
}

struct error *agent_files_parse(const struct file_source *files, const struct warnings *warnings,
				struct kernel_symbols **ret)
{
	GBytes *contents[4];

	for (size_t i = 0; i < G_N_ELEMENTS(contents); i++)
		contents[i] = snapshot_get(files, snapshot_kernel_files[i]);
	return kernel_files_parse_running(files->label, contents, warnings, ret);
}
