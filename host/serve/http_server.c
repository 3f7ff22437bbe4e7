#include "host/serve/http_server.h"

#include "guest/worker/confine.h"
#include "host/base/clock.h"
#include "host/base/library.h"
#include "host/serve/channel.h"

#include <microhttpd.h>
#include <poll.h>
#include <sys/stat.h>

#define PROFILE_PATH "/debug/pprof/profile"
#define TEXT "text/plain; charset=utf-8"
#define LONGEST_REQUEST_NS (30 * SECOND_NS) /* With its answer. A profile's own time does not count. */
#define MHD(function) LIBRARY_CALL(server->library, MHD_##function)

enum {
	MOST_CLIENTS = 256, /* Each further one ends the one that has been there longest. */
	CLIENT_MEMORY = 16 << 10,
	SERVER_MEMORY = 128 << 20,
	DEFAULT_PROFILE_S = 30, /* As in Go. */
};

struct client {
	GList link; /* In the server's queue, unless it waits for a profile or has been ended. */
	bool is_queued;
	int fd;
	uint64_t since_ns;
	struct MHD_Response *profile; /* Or NULL. */
};

struct server {
	void *library;
	int channel;
	char *token_digest; /* Or NULL. Comparing digests tells nothing of the token. */
	GQueue clients; /* The oldest first. */
	struct MHD_Response *metrics; /* Or NULL. */
	struct MHD_Connection *waiting[MOST_PROFILES];
};

static struct error *load_library(void **ret)
{
	return library_load("libmicrohttpd.so.12", "libmicrohttpd12", ret);
}

struct error *http_server_check(void)
{
	return load_library(&(void *){ 0 });
}

static void dequeue(struct server *server, struct client *client)
{
	if (client->is_queued)
		g_queue_unlink(&server->clients, &client->link);
	client->is_queued = false;
}

static void enqueue(struct server *server, struct client *client)
{
	dequeue(server, client);
	g_queue_push_tail_link(&server->clients, &client->link);
	client->is_queued = true;
	client->since_ns = now_ns();
}

static void end_old_clients(struct server *server)
{
	for (struct client *oldest;
	     (oldest = g_queue_peek_head(&server->clients)) &&
	     (server->clients.length > MOST_CLIENTS || now_ns() > oldest->since_ns + LONGEST_REQUEST_NS);) {
		shutdown(oldest->fd, SHUT_RDWR);
		dequeue(server, oldest);
	}
}

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
			  enum MHD_ConnectionNotificationCode change)
{
	struct server *server = context;
	struct client *client = change == MHD_CONNECTION_NOTIFY_STARTED ? g_new(struct client, 1) : *own;

	if (change == MHD_CONNECTION_NOTIFY_STARTED) {
		*client = (struct client){ .link.data = client,
					   .fd = MHD(get_connection_info)(connection,
									  MHD_CONNECTION_INFO_CONNECTION_FD)
							 ->connect_fd };
		*own = client;
		enqueue(server, client);
		end_old_clients(server);
		return;
	}
	dequeue(server, client);
	if (client->profile)
		MHD(destroy_response)(client->profile);
	g_free(client);
}

static struct client *client_of(const struct server *server, struct MHD_Connection *connection)
{
	return MHD(get_connection_info)(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* It takes over @response. */
static enum MHD_Result answer(const struct server *server, struct MHD_Connection *connection, unsigned status,
			      struct MHD_Response *response)
{
	enum MHD_Result result = MHD(queue_response)(connection, status, response);

	MHD(destroy_response)(response);
	return result;
}

static enum MHD_Result refuse(const struct server *server, struct MHD_Connection *connection, unsigned status,
			      const char *text)
{
	struct MHD_Response *response =
		MHD(create_response_from_buffer)(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT);

	MHD(add_response_header)(response, MHD_HTTP_HEADER_CONTENT_TYPE, TEXT);
	if (status == MHD_HTTP_UNAUTHORIZED)
		MHD(add_response_header)(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD(add_response_header)(response, MHD_HTTP_HEADER_ALLOW, MHD_HTTP_METHOD_GET);
	return answer(server, connection, status, response);
}

static bool has_token(const struct server *server, struct MHD_Connection *connection)
{
	static const char scheme[] = "Bearer ";
	const char *header =
		MHD(lookup_connection_value)(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);

	if (!header || g_ascii_strncasecmp(header, scheme, strlen(scheme)))
		return false;
	g_autofree char *token = g_strstrip(g_strdup(header + strlen(scheme)));
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
	return g_str_equal(digest, server->token_digest);
}

static enum MHD_Result order_profile(struct server *server, struct MHD_Connection *connection)
{
	const char *given = MHD(lookup_connection_value)(connection, MHD_GET_ARGUMENT_KIND, "seconds");
	guint64 seconds = DEFAULT_PROFILE_S;
	uint32_t slot = 0;

	G_STATIC_ASSERT(LONGEST_PROFILE_S == 120);
	if (!server->token_digest)
		return refuse(server, connection, MHD_HTTP_FORBIDDEN,
			      "Profiles are served only with --token-file.\n");
	if (!has_token(server, connection))
		return refuse(server, connection, MHD_HTTP_UNAUTHORIZED, "Profiles need the bearer token.\n");
	if (given && !g_ascii_string_to_unsigned(given, 10, 1, LONGEST_PROFILE_S, &seconds, NULL))
		return refuse(server, connection, MHD_HTTP_BAD_REQUEST,
			      "seconds must be a whole number from 1 to 120.\n");
	while (slot < MOST_PROFILES && server->waiting[slot])
		slot++;
	if (slot == MOST_PROFILES)
		return refuse(server, connection, MHD_HTTP_TOO_MANY_REQUESTS,
			      "Too many profiles are being taken.\n");
	if (send(server->channel, &(struct profile_order){ slot, (uint32_t)seconds },
		 sizeof(struct profile_order), MSG_NOSIGNAL) < 0)
		return MHD_NO;
	server->waiting[slot] = connection;
	dequeue(server, client_of(server, connection));
	MHD(suspend_connection)(connection);
	return MHD_YES;
}

/* It is called once for the headers, and again for a whole request. Answering the first would end the
 * connection. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version, const char *body,
				  size_t *body_size, void **has_begun)
{
	struct server *server = context;
	struct client *client = client_of(server, connection);

	if (!g_str_equal(method, MHD_HTTP_METHOD_GET))
		return refuse(server, connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET is served.\n");
	if (!*has_begun || *body_size) {
		*has_begun = client;
		return *body_size ? MHD_NO : MHD_YES;
	}
	enqueue(server, client);
	if (client->profile)
		return answer(server, connection, MHD_HTTP_OK, TAKE(client->profile));
	if (g_str_equal(path, PROFILE_PATH))
		return order_profile(server, connection);
	if (!g_str_equal(path, "/metrics"))
		return refuse(server, connection, MHD_HTTP_NOT_FOUND,
			      "kvmprof serves /metrics and " PROFILE_PATH "?seconds=N.\n");
	return server->metrics
		       ? MHD(queue_response)(connection, MHD_HTTP_OK, server->metrics)
		       : refuse(server, connection, MHD_HTTP_SERVICE_UNAVAILABLE, "kvmprof is starting.\n");
}

static void take_body(struct server *server, uint32_t slot, int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	struct MHD_Response *response = MHD(create_response_from_fd)((size_t)status.st_size, fd);
	MHD(add_response_header)
	(response, MHD_HTTP_HEADER_CONTENT_TYPE,
	 slot == METRICS_SLOT ? "text/plain; version=0.0.4; charset=utf-8" : "application/octet-stream");
	if (slot == METRICS_SLOT) {
		if (server->metrics)
			MHD(destroy_response)(server->metrics);
		server->metrics = response;
		return;
	}
	struct MHD_Connection *connection = TAKE(server->waiting[slot]);
	client_of(server, connection)->profile = response;
	enqueue(server, client_of(server, connection));
	MHD(resume_connection)(connection);
}

static void serve(struct server *server, struct MHD_Daemon *daemon)
{
	struct pollfd fds[] = { { server->channel, POLLIN, 0 },
				{ MHD(get_daemon_info)(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN,
				  0 } };

	while (!(fds[0].revents & POLLHUP)) {
		MHD_UNSIGNED_LONG_LONG wait_ms = 1000;
		uint32_t slot;
		MHD(get_timeout)(daemon, &wait_ms);
		poll(fds, G_N_ELEMENTS(fds), (int)MIN(wait_ms, 1000));
		for (int fd; channel_receive_body(server->channel, &slot, &fd);)
			take_body(server, slot, fd);
		end_old_clients(server);
		MHD(run)(daemon);
	}
}

struct error *http_server_run(int listener, int channel, const char *token)
{
	struct server *server = &(struct server){
		.channel = channel,
		.token_digest = token ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1) : NULL
	};

	TRY(load_library(&server->library));
	struct MHD_Daemon *daemon = MHD(start_daemon)(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, 2U * MOST_CLIENTS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CLIENT_MEMORY, MHD_OPTION_NOTIFY_CONNECTION,
		on_connection, server, MHD_OPTION_END);
	if (!daemon)
		return error_new("libmicrohttpd does not start");
	TRY(server_confine(SERVER_MEMORY));
	serve(server, daemon);
	return NULL;
}
