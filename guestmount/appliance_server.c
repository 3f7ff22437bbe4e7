#include "guestmount/appliance_server.h"

#include "guestmount/appliance_protocol.h"
#include "guestmount/disk.h"
#include "guestmount/nbd_server.h"
#include "host/base/io.h"
#include "host/base/library.h"

#include <errno.h>
#include <guestfs.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

/* libvirt gives its guests' QEMU the same -sandbox options. They also keep QEMU in the process group that the
 * keeper kills. */
#define SANDBOX "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"

struct server {
	void *library;
	guestfs_h *handle;
	GHashTable *unmounted; /* Why not, by mount point. */
};

#define GUESTFS(function, ...) \
	LIBRARY_CALL(server->library, guestfs_##function)(server->handle, ##__VA_ARGS__)

static struct error *last_error(const struct server *server, const char *what)
{
	const char *message = GUESTFS(last_error);
	return error_new("%s: %.*s", what, message ? (int)strcspn(message, "\n") : 0, message);
}

static void send_chunk(enum appliance_chunk_kind kind, const void *data, size_t size)
{
	struct appliance_chunk chunk = { kind, (uint32_t)size };

	if (!error_discard(io_write_all(APPLIANCE_SOCKET, &chunk, sizeof(chunk))))
		error_destroy(io_write_all(APPLIANCE_SOCKET, data, size));
}

void appliance_server_fail(struct error *err)
{
	if (err)
		send_chunk(CHUNK_FAILURE, error_message(err), strlen(error_message(err)));
	error_destroy(err);
}

static const char *format_of(const char *layer)
{
	return layer + (*layer == LAYER_TOP);
}

/* QEMU's name for the chain from @layers[@first] to just before @layers[@end]. */
static char *describe_chain(char **layers, int first, int end)
{
	GString *name = g_string_new("json:");

	for (int i = first; i < end; i++)
		g_string_append_printf(name,
				       "%s{\"driver\":\"%s\",\"file\":{\"driver\":\"nbd\",\"path\":\"%d\"}",
				       i > first ? ",\"backing\":" : "", format_of(layers[i]), i);
	for (int i = first; i < end; i++)
		g_string_append_c(name, '}');
	return g_string_free(name, FALSE);
}

/* Mounting replays a journal, so each disk gets an overlay that takes the writes. */
static struct error *add_disks(struct server *server, char **layers)
{
	for (int first = 0, i = 0; layers[i]; i++) {
		g_autofree char *socket = g_strdup_printf("%d", i);
		/* QEMU is shown no backing file in a header, so it follows our chain alone. */
		size_t hidden = g_str_equal(format_of(layers[i]), "qcow2") ? sizeof(uint32_t) : 0;
		TRY(nbd_server_start(socket, (struct nbd_image){ FIRST_LAYER_FD + i,
								 QCOW2_BACKING_NAME_SIZE_AT, hidden }));
		if (layers[i + 1] && *layers[i + 1] != LAYER_TOP)
			continue;
		g_autofree char *overlay = g_strdup_printf("overlay-%d", first),
				*chain = describe_chain(layers, first, i + 1);
		if (GUESTFS(disk_create, overlay, "qcow2", -1, GUESTFS_DISK_CREATE_BACKINGFILE, chain,
			    GUESTFS_DISK_CREATE_BACKINGFORMAT, format_of(layers[first]), -1) ||
		    GUESTFS(add_drive_opts, overlay, GUESTFS_ADD_DRIVE_OPTS_FORMAT, "qcow2",
			    GUESTFS_ADD_DRIVE_OPTS_CACHEMODE, "unsafe", -1))
			return error_new("QEMU cannot open its disk as %s", format_of(layers[first]));
		first = i + 1;
	}
	return NULL;
}

/* @mounts alternates mount points and devices. Parents have shorter names.
 * Any may be on a disk that we lack. */
static void mount_others(struct server *server, char **mounts)
{
	size_t longest = 0;

	for (char **mount = mounts; *mount; mount += 2)
		longest = MAX(longest, strlen(*mount));
	for (size_t length = strlen("/") + 1; length <= MIN(longest, PATH_MAX); length++) {
		for (char **mount = mounts; *mount; mount += 2) {
			if (strlen(*mount) != length || !GUESTFS(mount_ro, mount[1], mount[0]))
				continue;
			g_autofree char *what = g_strconcat("cannot mount its ", *mount, NULL);
			g_hash_table_insert(server->unmounted, g_strdup(*mount), last_error(server, what));
		}
	}
}

/* The latest modification time among the paths on @root that a boot writes to, or -1. */
static int64_t last_use(struct server *server, const char *root)
{
	static const char *const paths[] = { "/etc", "/tmp", "/var/log", "/var/log/wtmp",
					     "/var/lib/systemd/random-seed" };
	int64_t latest = -1;

	if (GUESTFS(mount_ro, root, "/"))
		return -1;
	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		g_autofree struct guestfs_statns *status = GUESTFS(statns, paths[i]);
		latest = MAX(latest, status ? status->st_mtime_sec : 0);
	}
	GUESTFS(umount_all);
	return latest;
}

/* The disks may also hold snapshots of the running system, or another system. */
static const char *choose_root(struct server *server, char **roots)
{
	const char *chosen = roots[0];
	int64_t latest = -1;

	for (char **root = roots; roots[1] && *root; root++) {
		int64_t used = last_use(server, *root);
		chosen = used > latest ? *root : chosen;
		latest = MAX(latest, used);
	}
	return chosen;
}

static struct error *mount_system(struct server *server)
{
	g_auto(GStrv) roots = GUESTFS(inspect_os);

	if (!roots)
		return last_error(server, "cannot inspect its disks");
	if (!roots[0])
		return error_new("its disks hold no system that libguestfs can read; they may be encrypted");
	const char *root = choose_root(server, roots);
	if (GUESTFS(mount_ro, root, "/"))
		return last_error(server, "cannot mount its root");
	g_auto(GStrv) mounts = GUESTFS(inspect_get_mountpoints, root);
	if (!mounts)
		return last_error(server, "cannot list its file systems");
	mount_others(server, mounts);
	return NULL;
}

static struct error *launch(struct server *server, char **layers)
{
	server->handle = LIBRARY_CALL(server->library, guestfs_create)();
	if (!server->handle)
		return error_from_errno(errno, "cannot start libguestfs");
	GUESTFS(set_error_handler, NULL, NULL);
	/* The libvirt backend would start QEMU where the keeper cannot end it. */
	GUESTFS(set_backend, "direct");
	TRY(add_disks(server, layers));
	if (GUESTFS(config, "-sandbox", SANDBOX) || GUESTFS(launch))
		return last_error(server, "libguestfs did not start (libguestfs-test-tool shows why)");
	return mount_system(server);
}

static struct error *send_absence(const struct server *server, const char *path)
{
	GHashTableIter unmounted;
	void *point, *err;

	g_hash_table_iter_init(&unmounted, server->unmounted);
	while (g_hash_table_iter_next(&unmounted, &point, &err)) {
		if (g_str_has_prefix(path, point) && strchr("/", path[strlen(point)]))
			return error_new("%s", error_message(err));
	}
	send_chunk(g_hash_table_size(server->unmounted) ? CHUNK_UNSEEN : CHUNK_ABSENT, "", 0);
	return NULL;
}

static struct error *send_file(struct server *server, const char *path)
{
	int is_file = GUESTFS(is_file_opts, path, GUESTFS_IS_FILE_OPTS_FOLLOWSYMLINKS, 1, -1);
	size_t size = 1;

	if (is_file <= 0)
		return is_file ? last_error(server, path) : send_absence(server, path);
	for (int64_t offset = 0; size; offset += (int64_t)size) {
		g_autofree char *data = GUESTFS(pread, path, MAX_CHUNK_SIZE, offset, &size);
		if (!data)
			return last_error(server, path);
		send_chunk(size ? CHUNK_DATA : CHUNK_END, data, size);
	}
	return NULL;
}

static struct error *send_listing(struct server *server, const char *path)
{
	int is_directory = g_hash_table_contains(server->unmounted, path) ? 0 : GUESTFS(is_dir, path);
	g_auto(GStrv) names = is_directory > 0 ? GUESTFS(ls, path) : NULL;

	if (!names)
		return is_directory ? last_error(server, path) : send_absence(server, path);
	for (char **name = names; *name; name++)
		send_chunk(CHUNK_DATA, *name, strlen(*name) + 1);
	send_chunk(CHUNK_END, "", 0);
	return NULL;
}

struct error *appliance_server_run(void *library, char **layers)
{
	g_autoptr(GHashTable) unmounted =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)error_destroy);
	struct server server = { library, .unmounted = unmounted };
	struct appliance_request request;

	TRY(launch(&server, layers));
	send_chunk(CHUNK_END, "", 0);
	while (recv(APPLIANCE_SOCKET, &request, sizeof(request), MSG_WAITALL) == sizeof(request))
		appliance_server_fail(
			(request.wants_listing ? send_listing : send_file)(&server, request.path));
	return NULL;
}
