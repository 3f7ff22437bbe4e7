#include "guestmount/appliance.h"

#include "guestmount/appliance_protocol.h"
#include "host/base/clock.h"
#include "host/base/io.h"
#include "host/base/library.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
	MAX_FILE_SIZE = 2000 << 20,
	MAX_MESSAGE_SIZE = 1000,
	TICK_MS = 20,
};

struct appliance {
	GPid keeper;
	int socket;
	uint64_t deadline_ns;
	int *cancelled;
	bool has_ended, catches_interrupt;
	struct sigaction old_interrupt;
};

struct error *appliance_load_library(void **ret)
{
	return library_load("libguestfs.so.0", "libguestfs0", ret);
}

static void do_nothing(int number)
{
}

/* SA_RESETHAND removes the handler at the first SIGINT, which is how is_cancelled() sees it. A second SIGINT
 * ends kvmprof. */
static void catch_interrupt(struct appliance *appliance)
{
	struct sigaction once = { .sa_handler = do_nothing, .sa_flags = (int)(SA_RESETHAND | SA_RESTART) };
	struct sigaction *old = &appliance->old_interrupt;

	appliance->catches_interrupt = !sigaction(SIGINT, NULL, old) &&
				       (old->sa_handler == SIG_DFL || old->sa_handler == SIG_IGN) &&
				       !sigaction(SIGINT, &once, NULL);
}

static sighandler_t interrupt_handler(void)
{
	struct sigaction action = { 0 };

	sigaction(SIGINT, NULL, &action);
	return action.sa_handler;
}

static bool is_cancelled(struct appliance *appliance)
{
	if (appliance->catches_interrupt && interrupt_handler() == SIG_DFL)
		g_atomic_int_set(appliance->cancelled, true);
	return g_atomic_int_get(appliance->cancelled);
}

static struct error *end(struct appliance *appliance)
{
	appliance->has_ended = true;
	shutdown(appliance->socket, SHUT_RDWR);
	return error_new("libguestfs ended before it had answered (libguestfs-test-tool may show why)");
}

static struct error *receive(struct appliance *appliance, void *buffer, size_t size)
{
	for (size_t done = 0; done < size;) {
		if (appliance->has_ended || is_cancelled(appliance) || now_ns() >= appliance->deadline_ns)
			return end(appliance);
		if (poll(&(struct pollfd){ appliance->socket, POLLIN, 0 }, 1, TICK_MS) <= 0)
			continue;
		ssize_t count = recv(appliance->socket, (char *)buffer + done, size - done, 0);
		if (count <= 0)
			return end(appliance);
		done += (size_t)count;
	}
	return NULL;
}

static struct error *store(const char *path, int fd, const char *data, size_t size)
{
	if (lseek(fd, 0, SEEK_CUR) + size > MAX_FILE_SIZE || size > io_room(fd))
		return error_new("%s is larger than the limit of %d MiB, or than the room for the cache",
				 path, MAX_FILE_SIZE >> 20);
	return io_write_all(fd, data, size);
}

/* The server handles what a guest wrote, so it is not trusted either. */
static struct error *receive_answer(struct appliance *appliance, const char *path, int fd)
{
	g_autofree char *data = g_malloc(MAX_CHUNK_SIZE);
	SCOPED(error_release) struct error *err = NULL;
	struct appliance_chunk chunk = { CHUNK_DATA };

	while (chunk.kind == CHUNK_DATA) {
		TRY(receive(appliance, &chunk, sizeof(chunk)));
		if (chunk.size > MAX_CHUNK_SIZE)
			return end(appliance);
		TRY(receive(appliance, data, chunk.size));
		if (chunk.kind == CHUNK_DATA && !err)
			err = store(path, fd, data, chunk.size);
	}
	if (chunk.kind == CHUNK_ABSENT || chunk.kind == CHUNK_UNSEEN)
		return error_from_errno(chunk.kind == CHUNK_ABSENT ? ENOENT : ENODATA, "%s", path);
	return chunk.kind == CHUNK_END ? TAKE(err)
				       : error_new("%.*s", (int)MIN(chunk.size, MAX_MESSAGE_SIZE), data);
}

static struct error *spawn_keeper(struct appliance *appliance, const GArray *layers, int socket)
{
	g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
	g_autofree char *limit =
		g_strdup_printf("%" PRIu64, time_until_ns(appliance->deadline_ns) / 1000000 + 1);
	g_autofree int *ours = g_new(int, layers->len + 1), *theirs = g_new(int, layers->len + 1);
	g_autoptr(GError) problem = NULL;

	const char *const first[] = { "/proc/self/exe", "kvmprof", "guestmount", APPLIANCE_FLAG, limit };
	for (size_t i = 0; i < G_N_ELEMENTS(first); i++)
		g_strv_builder_add(arguments, first[i]);
	ours[0] = socket;
	theirs[0] = APPLIANCE_SOCKET;
	for (int i = 0; i < (int)layers->len; i++) {
		const struct disk_layer *layer = &g_array_index(layers, struct disk_layer, i);
		g_autofree char *top = g_strdup_printf("%c%s", LAYER_TOP, layer->format);
		g_strv_builder_add(arguments, layer->is_top ? top : layer->format);
		ours[i + 1] = layer->fd;
		theirs[i + 1] = FIRST_LAYER_FD + i;
	}
	g_auto(GStrv) argv = g_strv_builder_end(arguments);
	return g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)argv, NULL,
						G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO |
							G_SPAWN_STDOUT_TO_DEV_NULL,
						NULL, NULL, -1, -1, -1, ours, theirs, layers->len + 1,
						&appliance->keeper, NULL, NULL, NULL, &problem)
		       ? NULL
		       : error_new("cannot start libguestfs: %s", problem->message);
}

struct error *appliance_create(const GArray *layers, uint64_t deadline_ns, int *cancelled,
			       struct appliance **ret)
{
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return error_new("cannot start libguestfs: %s", g_strerror(errno));
	SCOPED(appliance_release) struct appliance *appliance = g_new(struct appliance, 1);
	*appliance = (struct appliance){ .socket = sockets[0], .deadline_ns = deadline_ns };
	appliance->cancelled = cancelled;
	catch_interrupt(appliance);
	struct error *err = spawn_keeper(appliance, layers, sockets[1]);
	close(sockets[1]);
	TRY(err);
	TRY(receive_answer(appliance, "/", -1));
	*ret = TAKE(appliance);
	return NULL;
}

void appliance_destroy(struct appliance *appliance)
{
	shutdown(appliance->socket, SHUT_RDWR);
	close(appliance->socket);
	if (appliance->keeper)
		TEMP_FAILURE_RETRY(waitpid(appliance->keeper, NULL, 0));
	is_cancelled(appliance);
	if (appliance->catches_interrupt &&
	    (interrupt_handler() == do_nothing || interrupt_handler() == SIG_DFL))
		sigaction(SIGINT, &appliance->old_interrupt, NULL);
	g_free(appliance);
}

bool appliance_has_ended(const struct appliance *appliance)
{
	return appliance->has_ended;
}

struct error *appliance_fetch(struct appliance *appliance, const char *path, bool wants_listing, int fd)
{
	struct appliance_request request = { wants_listing };

	if (g_strlcpy(request.path, path, sizeof(request.path)) >= sizeof(request.path))
		return error_from_errno(ENOENT, "%s", path);
	if (send(appliance->socket, &request, sizeof(request), MSG_NOSIGNAL | MSG_DONTWAIT) !=
	    sizeof(request))
		return end(appliance);
	return receive_answer(appliance, path, fd);
}
