#include "guestmount/timed_directory.h"

#include "guestmount/directory_helper.h"
#include "host/base/clock.h"
#include "host/base/io.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

enum {
	CHUNK_SECONDS = 2,
	ANSWER_SECONDS = 30,
	MAX_IDLE_HELPERS = 4,
	MAX_LISTING_SIZE = 64 << 20,
};

/* What the source of the top directory shares with those that were entered from it. Reference-counted. */
struct tree {
	char *top;
	const struct warnings *warnings;
	GMutex lock;
	GQueue idle_helpers; /* Their sockets. */
	GHashTable *hung_roots;
};

struct timed_directory {
	struct file_source source;
	struct tree *tree;
	char *root;
};

static void tree_clear(void *pointer)
{
	struct tree *tree = pointer;

	while (tree->idle_helpers.length)
		close(GPOINTER_TO_INT(g_queue_pop_head(&tree->idle_helpers)));
	g_hash_table_unref(tree->hung_roots);
	g_mutex_clear(&tree->lock);
	g_free(tree->top);
}

/* Ctrl-C ends the sampling, after which the helpers are still needed. */
static void leave_terminal(void *unused)
{
	setsid();
}

/* GLib makes the helper a child of init and closes our descriptors in it, so one that never ends holds
 * nothing up. */
static struct error *start_helper(int *ret)
{
	static const char *const argv[] = { "/proc/self/exe", "kvmprof", DIRECTORY_HELPER_FLAG, NULL };
	g_autoptr(GError) problem = NULL;
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		return error_from_errno(errno, "cannot start a process to read it");
	SCOPED(fd_release) int theirs = sockets[1];
	*ret = sockets[0];
	return g_spawn_async_with_fds(NULL, (char **)argv, NULL,
				      G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL |
					      G_SPAWN_STDERR_TO_DEV_NULL,
				      leave_terminal, NULL, NULL, theirs, -1, -1, &problem)
		       ? NULL
		       : error_new("cannot start a process to read it: %s", problem->message);
}

/* -1 if all are busy. */
static int take_idle_helper(struct tree *tree)
{
	LOCK_SCOPE(&tree->lock);

	return tree->idle_helpers.length ? GPOINTER_TO_INT(g_queue_pop_head(&tree->idle_helpers)) : -1;
}

static void return_helper(struct tree *tree, int *helper)
{
	LOCK_SCOPE(&tree->lock);

	if (tree->idle_helpers.length < MAX_IDLE_HELPERS)
		g_queue_push_head(&tree->idle_helpers, GINT_TO_POINTER(fd_take(helper)));
}

static bool await_reply(int helper, uint64_t deadline_ns)
{
	uint64_t chunk_deadline_ns = now_ns() + CHUNK_SECONDS * SECOND_NS;
	int ready;

	do {
		struct timespec wait = timespec_from_ns(time_until_ns(MIN(deadline_ns, chunk_deadline_ns)));
		ready = ppoll(&(struct pollfd){ helper, POLLIN }, 1, &wait, NULL);
	} while (ready < 0 && errno == EINTR);
	return ready > 0;
}

/* The answer's data go to @spool. */
static struct error *ask_helper(struct tree *tree, const struct directory_request *request, int spool)
{
	SCOPED(fd_release) int helper = take_idle_helper(tree);
	g_autofree struct directory_reply *reply = g_new(struct directory_reply, 1);

	if (helper < 0)
		TRY(error_wrap(start_helper(&helper), "%s", request->root));
	if (send(helper, request, sizeof(*request), MSG_NOSIGNAL) < 0)
		return error_from_errno(errno, "the process that reads %s has ended", request->root);
	for (uint64_t deadline_ns = now_ns() + ANSWER_SECONDS * SECOND_NS;
	     await_reply(helper, deadline_ns);) {
		ssize_t size = recv(helper, reply, sizeof(*reply), 0) -
			       (ssize_t)offsetof(struct directory_reply, bytes);
		if (size < 0)
			return error_new("the process that reads %s has ended", request->root);
		if (reply->kind == REPLY_DATA) {
			TRY(io_spool_write(spool, reply->bytes, (size_t)size));
			continue;
		}
		return_helper(tree, &helper);
		return reply->kind == REPLY_END
			       ? NULL
			       : error_from_errno(reply->code, "%.*s", (int)size, reply->bytes);
	}
	return error_from_errno(ETIMEDOUT, "cannot read %s%s", request->root, request->path);
}

static bool is_timeout(const struct error *err)
{
	return err && error_code(err) == ETIMEDOUT;
}

static bool is_hung(struct tree *tree, const char *root)
{
	LOCK_SCOPE(&tree->lock);

	return g_hash_table_contains(tree->hung_roots, root) ||
	       g_hash_table_contains(tree->hung_roots, tree->top);
}

/* Looks up a name that the kernel cannot have cached. */
static bool top_hangs(struct tree *tree)
{
	struct directory_request request = { DIRECTORY_CHECK };

	g_snprintf(request.root, sizeof(request.root), "%s/.kvmprof-%08x", tree->top, g_random_int());
	SCOPED(error_release) struct error *err = ask_helper(tree, &request, -1);
	return is_timeout(err);
}

/* If all the guests' directories are in one mount, it must not be waited for once for each. */
static void give_up(struct tree *tree, const char *root)
{
	const char *hung = !g_str_equal(root, tree->top) && top_hangs(tree) ? tree->top : root;
	LOCK_SCOPE(&tree->lock);

	if (g_hash_table_add(tree->hung_roots, g_strdup(hung)))
		warnings_add(tree->warnings, "%s does not answer in time, so no more is read from it", hung);
}

static struct error *ask(struct tree *tree, enum directory_operation operation, const char *root,
			 const char *path, int spool)
{
	struct directory_request request = { operation };

	if (is_hung(tree, root))
		return error_from_errno(ETIMEDOUT, "cannot read %s%s", root, path);
	if (g_strlcpy(request.root, root, sizeof(request.root)) >= sizeof(request.root) ||
	    g_strlcpy(request.path, path, sizeof(request.path)) >= sizeof(request.path))
		return error_from_errno(ENAMETOOLONG, "cannot open %s%s", root, path);
	struct error *err = ask_helper(tree, &request, spool);
	if (is_timeout(err) && !is_hung(tree, root))
		give_up(tree, root);
	return err;
}

/* *@ret is read-only, since it may be handed to a worker. */
static struct error *copy(const struct file_source *source, enum directory_operation operation,
			  const char *path, int *ret)
{
	const struct timed_directory *directory = (const struct timed_directory *)source;
	SCOPED(fd_release) int spool = -1;

	*ret = -1;
	TRY(io_spool_create(&spool));
	TRY(ask(directory->tree, operation, directory->root, path, spool));
	*ret = io_open_regular(spool);
	return *ret < 0 ? error_from_errno(errno, "cannot open the copy of %s%s", source->label, path) : NULL;
}

static struct error *timed_open(const struct file_source *source, const char *path, int *ret)
{
	return copy(source, DIRECTORY_READ, path, ret);
}

static struct error *timed_list(const struct file_source *source, const char *path, GPtrArray **ret)
{
	SCOPED(fd_release) int fd = -1;
	g_autoptr(GBytes) listing = NULL;
	size_t size;

	TRY(copy(source, DIRECTORY_LIST, path, &fd));
	TRY(error_wrap(io_read_all(fd, MAX_LISTING_SIZE, &listing), "%s%s", source->label, path));
	const char *names = g_bytes_get_data(listing, &size);
	*ret = g_ptr_array_new_with_free_func(g_free);
	for (size_t at = 0; at < size; at += strlen(names + at) + 1)
		g_ptr_array_add(*ret, g_strdup(names + at));
	return NULL;
}

static struct file_source *source_create(struct tree *tree, const char *root);

static struct error *timed_enter(const struct file_source *source, const char *name, struct file_source **ret)
{
	struct tree *tree = ((const struct timed_directory *)source)->tree;
	g_autofree char *root = g_strconcat(source->label, "/", name, NULL);

	TRY(ask(tree, DIRECTORY_CHECK, root, "", -1));
	*ret = source_create(g_atomic_rc_box_acquire(tree), root);
	return NULL;
}

static void timed_destroy(struct file_source *source)
{
	struct timed_directory *directory = (struct timed_directory *)source;

	g_atomic_rc_box_release_full(directory->tree, tree_clear);
	g_free(directory->root);
	g_free(source->label);
	g_free(directory);
}

/* Takes a reference to @tree. */
static struct file_source *source_create(struct tree *tree, const char *root)
{
	static const struct file_source_methods methods = { timed_open, timed_list, timed_enter,
							    timed_destroy };
	struct timed_directory *directory = g_new(struct timed_directory, 1);
	size_t length = strlen(root);

	while (length && root[length - 1] == '/')
		length--;
	*directory = (struct timed_directory){ { &methods, g_strndup(root, length) }, tree, g_strdup(root) };
	return &directory->source;
}

struct error *timed_directory_create(const char *path, const struct warnings *warnings,
				     struct file_source **ret)
{
	struct tree *tree = g_atomic_rc_box_new(struct tree);

	*tree = (struct tree){ g_strdup(path), warnings,
			       .hung_roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
	g_mutex_init(&tree->lock);
	SCOPED(file_source_release) struct file_source *top = source_create(tree, path);
	SCOPED(error_release) struct error *err = ask(tree, DIRECTORY_CHECK, path, "", -1);
	if (err && !is_timeout(err))
		return TAKE(err);
	*ret = TAKE(top);
	return NULL;
}
