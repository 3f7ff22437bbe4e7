#include "guestmount/nbd_server.h"

#include "host/base/io.h"

#include <errno.h>
#include <linux/nbd.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The handshake is the "newstyle" one of the NBD project's doc/proto.md, with its one required option. */
#define GREETING "NBDMAGICIHAVEOPT\0\0"

enum {
	OPTION_EXPORT_NAME = 1,
	MAX_READ_SIZE = 32 << 20,
	SECTOR_SIZE = 512,
};

struct endpoint {
	int socket;
	struct nbd_image image;
};

static bool receive(int socket, void *buffer, size_t size)
{
	return recv(socket, buffer, size, MSG_WAITALL) == (ssize_t)size;
}

static bool transmit(int socket, const void *data, size_t size)
{
	return !error_discard(io_write_all(socket, data, size));
}

static bool shake_hands(const struct endpoint *endpoint)
{
	struct __attribute__((packed)) {
		uint32_t client_flags;
		uint64_t magic;
		uint32_t option, name_size;
	} request;
	uint64_t size = (uint64_t)lseek(endpoint->image.fd, 0, SEEK_END);
	struct __attribute__((packed)) {
		uint64_t size;
		uint16_t flags;
		uint8_t zeros[124];
	} reply = { GUINT64_TO_BE((size + SECTOR_SIZE - 1) / SECTOR_SIZE * SECTOR_SIZE),
		    GUINT16_TO_BE(NBD_FLAG_HAS_FLAGS | NBD_FLAG_READ_ONLY) };

	return transmit(endpoint->socket, GREETING, sizeof(GREETING) - 1) &&
	       receive(endpoint->socket, &request, sizeof(request)) &&
	       GUINT32_FROM_BE(request.option) == OPTION_EXPORT_NAME && !request.name_size &&
	       transmit(endpoint->socket, &reply, sizeof(reply));
}

/* Anything but a read ends the connection. Zeros follow the end of the file. */
static bool answer_read(const struct endpoint *endpoint)
{
	struct nbd_request request;
	struct nbd_reply reply = { .magic = GUINT32_TO_BE(NBD_REPLY_MAGIC) };

	if (!receive(endpoint->socket, &request, sizeof(request)) ||
	    GUINT32_FROM_BE(request.magic) != NBD_REQUEST_MAGIC ||
	    GUINT32_FROM_BE(request.type) != NBD_CMD_READ || GUINT32_FROM_BE(request.len) > MAX_READ_SIZE)
		return false;
	size_t size = GUINT32_FROM_BE(request.len);
	uint64_t from = GUINT64_FROM_BE(request.from);
	g_autofree uint8_t *bytes = g_malloc0(size);
	if (pread(endpoint->image.fd, bytes, size, (off_t)from) < 0)
		reply.error = GUINT32_TO_BE(EIO);
	for (uint64_t i = 0; i < endpoint->image.blank_size; i++) {
		if (endpoint->image.blank_off + i - from < size)
			bytes[endpoint->image.blank_off + i - from] = 0;
	}
	memcpy(reply.handle, request.handle, sizeof(reply.handle));
	return transmit(endpoint->socket, &reply, sizeof(reply)) &&
	       (reply.error || transmit(endpoint->socket, bytes, size));
}

static void *serve_client(void *pointer)
{
	g_autofree struct endpoint *endpoint = pointer;

	for (bool is_open = shake_hands(endpoint); is_open;)
		is_open = answer_read(endpoint);
	close(endpoint->socket);
	return NULL;
}

static void start_thread(GThreadFunc function, struct endpoint endpoint)
{
	g_thread_unref(g_thread_new("nbd", function, g_memdup2(&endpoint, sizeof(endpoint))));
}

static void *accept_clients(void *pointer)
{
	g_autofree struct endpoint *endpoint = pointer;

	for (int client; (client = accept4(endpoint->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
		start_thread(serve_client, (struct endpoint){ client, endpoint->image });
	return NULL;
}

struct error *nbd_server_start(const char *path, struct nbd_image image)
{
	SCOPED(fd_release) int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { AF_UNIX };

	g_strlcpy(address.sun_path, path, sizeof(address.sun_path));
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(listener, SOMAXCONN))
		return error_from_errno(errno, "cannot serve a disk to libguestfs");
	start_thread(accept_clients, (struct endpoint){ fd_take(&listener), image });
	return NULL;
}
