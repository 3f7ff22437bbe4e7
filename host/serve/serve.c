#include "host/serve/serve.h"

#include "host/base/clock.h"
#include "host/serve/channel.h"
#include "host/serve/http_server.h"
#include "host/serve/interval_metrics.h"
#include "host/serve/listener.h"
#include "host/serve/ordered_profile.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define VM_MEMORY_NS (300 * SECOND_NS) /* How long an ended VM's series stay. */

struct service {
	const struct message_sinks *sinks;
	pid_t server;
	int channel;
	struct metrics metrics;
	struct filter everything;
	struct ordered_profile *profiles[MOST_PROFILES]; /* NULL for a free slot. */
};

static void service_deinit(struct service *service)
{
	if (service->server > 0) {
		kill(service->server, SIGKILL);
		waitpid(service->server, NULL, 0);
	}
	fd_release(&service->channel);
	metrics_deinit(&service->metrics);
	filter_deinit(&service->everything);
	for (size_t slot = 0; slot < MOST_PROFILES; slot++)
		g_clear_pointer(&service->profiles[slot], ordered_profile_destroy);
}

/* It is forked before anything of a guest's is known, and ends when the channel does. */
static struct error *start_server(struct service *service, int listener, const char *token)
{
	int ends[2];

	TRY(http_server_check());
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_from_errno(errno, "cannot start the HTTP server");
	SCOPED(fd_release) int other_end = ends[1];
	service->channel = ends[0];
	service->server = fork();
	if (service->server)
		return service->server < 0 ? error_from_errno(errno, "cannot start the HTTP server") : NULL;
	close(service->channel);
	setpgid(0, 0);
	signal(SIGPIPE, SIG_IGN);
	_exit(warnings_take(service->sinks->notices, http_server_run(listener, other_end, token)));
}

static void take_orders(struct service *service)
{
	struct profile_order order;

	for (int i = 0; i < MOST_PROFILES &&
			recv(service->channel, &order, sizeof(order), MSG_DONTWAIT) == sizeof(order);
	     i++) {
		if (order.slot < MOST_PROFILES && !service->profiles[order.slot])
			service->profiles[order.slot] =
				ordered_profile_create(CLAMP(order.seconds, 1, LONGEST_PROFILE_S));
	}
}

static struct error *send_metrics(struct service *service)
{
	uint64_t now = now_ns();

	metrics_forget_vms(&service->metrics, now - MIN(now, VM_MEMORY_NS));
	g_autoptr(GString) text = metrics_format(&service->metrics);
	return channel_send_body(service->channel, METRICS_SLOT, text->str, text->len);
}

static struct error *send_due_profiles(struct service *service)
{
	for (uint32_t slot = 0; slot < MOST_PROFILES; slot++) {
		if (!service->profiles[slot] || !ordered_profile_is_due(service->profiles[slot]))
			continue;
		g_autoptr(GBytes) bytes = ordered_profile_finish(service->profiles[slot]);
		g_clear_pointer(&service->profiles[slot], ordered_profile_destroy);
		TRY(channel_send_body(service->channel, slot, g_bytes_get_data(bytes, NULL),
				      g_bytes_get_size(bytes)));
	}
	return NULL;
}

static struct error *add_interval(struct service *service, struct live_interval *interval)
{
	profile_select(&interval->profile, interval->pipeline, NULL, &service->everything);
	exit_profile_select(&interval->exits, interval->pipeline, &service->everything);
	metrics_add_interval(&service->metrics, interval, &service->everything);
	for (size_t slot = 0; slot < MOST_PROFILES; slot++) {
		if (service->profiles[slot])
			ordered_profile_add(service->profiles[slot], interval, &service->everything);
	}
	return send_metrics(service);
}

static struct error *open_port(struct service *service, const struct serve_options *options)
{
	g_autofree char *token = NULL, *name = NULL;
	SCOPED(fd_release) int listener = -1;

	if (options->token_path)
		TRY(token_read(options->token_path, &token));
	TRY(listener_open(options->address, &listener, &name));
	TRY(start_server(service, listener, token));
	warnings_add(service->sinks->notices, "serving http://%s/metrics%s", name,
		     token ? " and /debug/pprof/profile" : "; profiles need --token-file");
	return NULL;
}

struct error *serve_run(const struct serve_options *options)
{
	SCOPED(service_deinit) struct service service = { &options->live.recording->sinks, .channel = -1 };
	SCOPED(live_release) struct live *live = NULL;

	metrics_init(&service.metrics);
	filter_init(&service.everything);
	TRY(open_port(&service, options));
	TRY(send_metrics(&service));
	TRY(live_create(&options->live, &live));
	while (!live_has_ended(live)) {
		struct live_interval *interval;
		TRY(live_wait(live, service.channel, &interval));
		take_orders(&service);
		if (interval)
			TRY(add_interval(&service, interval));
		TRY(send_due_profiles(&service));
	}
	return poll(&(struct pollfd){ service.channel, 0, 0 }, 1, 0) ? error_new("the HTTP server has ended")
								     : NULL;
}
