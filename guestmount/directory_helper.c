#include "guestmount/directory_helper.h"

#include "host/base/directory_source.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* The main thread may be waiting for the file system. Ending the process interrupts it, where anything can.
 */
static void *exit_at_hangup(void *unused)
{
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ STDIN_FILENO, POLLRDHUP }, 1, -1));
	_exit(0);
}

static void send_reply(const struct directory_reply *reply, size_t size)
{
	if (send(STDIN_FILENO, reply, offsetof(struct directory_reply, bytes) + size, MSG_NOSIGNAL) < 0)
		_exit(0);
}

static struct error *too_large(const struct file_source *root, const char *path)
{
	return error_new("%s%s is larger than the limit of %d MiB", root->label, path,
			 DIRECTORY_MAX_FILE_SIZE >> 20);
}

/* It reads to the end, since a file of a guest's /proc claims a size of 0. */
static struct error *send_file(const struct file_source *root, const char *path,
			       struct directory_reply *reply)
{
	SCOPED(fd_release) int fd = -1;
	struct stat status;
	size_t sent = 0, used = 0;

	TRY(root->methods->open(root, path, &fd));
	if (fstat(fd, &status) == 0 && status.st_size > DIRECTORY_MAX_FILE_SIZE)
		return too_large(root, path);
	for (ssize_t got = 1; got;) {
		got = read(fd, reply->bytes + used, sizeof(reply->bytes) - used);
		if (got < 0)
			return error_from_errno(errno, "cannot read %s%s", root->label, path);
		used += (size_t)got;
		if (sent + used > DIRECTORY_MAX_FILE_SIZE)
			return too_large(root, path);
		if (!got || used == sizeof(reply->bytes)) {
			send_reply(reply, used);
			sent += used;
			used = 0;
		}
	}
	return NULL;
}

static struct error *send_names(const struct file_source *root, const char *path,
				struct directory_reply *reply)
{
	g_autoptr(GPtrArray) names = NULL;
	g_autoptr(GString) all = g_string_new(NULL);

	TRY(root->methods->list(root, path, &names));
	for (size_t i = 0; i < names->len; i++)
		g_string_append_c(g_string_append(all, names->pdata[i]), '\0');
	for (size_t at = 0; at < all->len; at += sizeof(reply->bytes)) {
		size_t size = MIN(all->len - at, sizeof(reply->bytes));
		memcpy(reply->bytes, all->str + at, size);
		send_reply(reply, size);
	}
	return NULL;
}

static struct error *send_data(const struct directory_request *request, struct directory_reply *reply)
{
	SCOPED(file_source_release) struct file_source *root = NULL;

	TRY(directory_source_create(request->root, &root));
	if (request->operation == DIRECTORY_CHECK)
		return NULL;
	return (request->operation == DIRECTORY_READ ? send_file : send_names)(root, request->path, reply);
}

static void answer(const struct directory_request *request)
{
	struct directory_reply reply = { REPLY_DATA };
	SCOPED(error_release) struct error *err = send_data(request, &reply);

	reply.kind = err ? REPLY_ERROR : REPLY_END;
	reply.code = err ? error_code(err) : 0;
	g_strlcpy(reply.bytes, err ? error_message(err) : "", sizeof(reply.bytes));
	/* The error that is made from the reply gets the description of its code again. */
	send_reply(&reply,
		   strlen(reply.bytes) - (reply.code ? strlen(": ") + strlen(g_strerror(reply.code)) : 0));
}

void directory_helper_run(void)
{
	struct directory_request request;

	g_thread_unref(g_thread_new("hangup", exit_at_hangup, NULL));
	while (recv(STDIN_FILENO, &request, sizeof(request), 0) == sizeof(request))
		answer(&request);
	_exit(0);
}
