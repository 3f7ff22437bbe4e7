#include "host/serve/listener.h"

#include "host/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <sys/stat.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	SHORTEST_TOKEN = 16,
	LARGEST_TOKEN_FILE = 4096,
};

typedef struct addrinfo addresses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(addresses, freeaddrinfo)

static struct error *resolve(const char *address, addresses **ret)
{
	g_autoptr(GRegex) form = g_regex_new("^(?|\\[([^]]+)\\]|([^:]+)):(\\d+)\\z", G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_regex_match(form, address, 0, &match))
		return error_new(
			"give a host and a port, such as 127.0.0.1:9177, or [::]:9177 for every interface");
	g_autofree char *host = g_match_info_fetch(match, 1), *port = g_match_info_fetch(match, 2);
	if (!g_ascii_string_to_unsigned(port, 10, 0, UINT16_MAX, NULL, NULL))
		return error_new("there is no port %s", port);
	int code = getaddrinfo(host, port,
			       &(addresses){ .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM }, ret);
	return code ? error_new("%s", gai_strerror(code)) : NULL;
}

struct error *listener_open(const char *address, int *ret_fd, char **ret_name)
{
	g_autoptr(addresses) found = NULL;
	char host[NI_MAXHOST], port[NI_MAXSERV];

	TRY(error_wrap(resolve(address, &found), "cannot listen on %s", address));
	SCOPED(fd_release) int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, found->ai_addr, found->ai_addrlen) || listen(fd, SOMAXCONN) ||
	    getsockname(fd, found->ai_addr, &found->ai_addrlen) ||
	    getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		return error_from_errno(errno, "cannot listen on %s", address);
	*ret_name = g_strdup_printf(found->ai_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
	*ret_fd = fd_take(&fd);
	return NULL;
}

struct error *token_read(const char *path, char **ret)
{
	SCOPED(fd_release) int fd = open(path, O_RDONLY | O_CLOEXEC);
	g_autoptr(GBytes) bytes = NULL;
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_from_errno(errno, "cannot open %s", path);
	if (status.st_mode & S_IROTH)
		return error_new("every user can read the token: chmod o-r %s", path);
	TRY(error_wrap(io_read_all(fd, LARGEST_TOKEN_FILE, &bytes), "%s", path));
	const char *text = g_bytes_get_size(bytes) ? g_bytes_get_data(bytes, NULL) : "";
	g_autofree char *token = g_strstrip(
		g_strdup(text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0)));
	if (strlen(text) != g_bytes_get_size(bytes) ||
	    !g_regex_match_simple("^[!-~]*\\z", token, G_REGEX_RAW, 0))
		return error_new("%s must hold the token alone, as one word of plain ASCII", path);
	if (strlen(token) < SHORTEST_TOKEN)
		return error_new("the token in %s has under %d characters. openssl rand -hex 32 makes one",
				 path, SHORTEST_TOKEN);
	*ret = TAKE(token);
	return NULL;
}
