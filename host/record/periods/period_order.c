#include "host/record/periods/period_order.h"

#include "host/base/caller.h"
#include "host/base/io.h"
#include "host/system/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

enum {
	MOST_BYTES = 256 << 20
};

struct order_entry {
	char *boot_id, *name;
	uint64_t start_ns;
};

static void entry_clear(void *pointer)
{
	g_free(((struct order_entry *)pointer)->boot_id);
	g_free(((struct order_entry *)pointer)->name);
}

static struct order_entry *entry_at(const struct period_order *order, size_t index)
{
	return &g_array_index(order->entries, struct order_entry, index);
}

static void read_line(struct period_order *order, int dir_fd, const char *line)
{
	g_auto(GStrv) words = g_strsplit(line, " ", 3);

	if (g_strv_length(words) < 3 || fstatat(dir_fd, words[2], &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW))
		return;
	struct order_entry entry = { g_strdup(words[0]), g_strdup(words[2]),
				     g_ascii_strtoull(words[1], NULL, 10) };
	g_array_append_val(order->entries, entry);
}

struct error *period_order_init(struct period_order *order, int dir_fd, const char *name)
{
	g_autoptr(GBytes) content = NULL;
	struct stat status;

	order->entries = g_array_new(FALSE, FALSE, sizeof(struct order_entry));
	g_array_set_clear_func(order->entries, entry_clear);
	order->fd = openat(dir_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (order->fd >= 0)
		caller_give(order->fd);
	else if (errno == EEXIST)
		order->fd = openat(dir_fd, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (order->fd < 0 || fstat(order->fd, &status))
		return error_from_errno(errno, "cannot write %s", name);
	if (!S_ISREG(status.st_mode))
		return error_new("%s is not a regular file: remove it", name);
	TEMP_FAILURE_RETRY(flock(order->fd, LOCK_EX));
	TRY(error_wrap(io_read_all(order->fd, MOST_BYTES, &content), "%s", name));
	g_autofree char *text = g_strndup(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		read_line(order, dir_fd, line);
	return NULL;
}

void period_order_deinit(struct period_order *order)
{
	fd_release(&order->fd);
	g_array_unref(order->entries);
}

static struct error *write_lines(const struct period_order *order)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < order->entries->len; i++) {
		const struct order_entry *entry = entry_at(order, i);
		g_string_append_printf(text, "%s %" PRIu64 " %s\n", entry->boot_id, entry->start_ns,
				       entry->name);
	}
	lseek(order->fd, 0, SEEK_SET);
	TRY(io_write_all(order->fd, text->str, text->len));
	return ftruncate(order->fd, (off_t)text->len) || fsync(order->fd)
		       ? error_from_errno(errno, "cannot write")
		       : NULL;
}

/* A period that is slow to finish can be added after a later one. */
struct error *period_order_add(struct period_order *order, const char *name, uint64_t start_ns)
{
	char *boot_id = procfs_read(NULL, "/proc/sys/kernel/random/boot_id");
	struct order_entry added = { boot_id ? g_strchomp(boot_id) : g_uuid_string_random(), g_strdup(name),
				     start_ns };
	guint place = order->entries->len;

	while (place && g_str_equal(entry_at(order, place - 1)->boot_id, added.boot_id) &&
	       entry_at(order, place - 1)->start_ns > start_ns)
		place--;
	g_array_insert_val(order->entries, place, added);
	return write_lines(order);
}

static int compare_names(const void *left, const void *right, void *places)
{
	const char *a = *(char *const *)left, *b = *(char *const *)right;
	size_t a_place = GPOINTER_TO_SIZE(g_hash_table_lookup(places, a)),
	       b_place = GPOINTER_TO_SIZE(g_hash_table_lookup(places, b));

	return a_place != b_place ? (a_place < b_place ? -1 : 1) : strcmp(a, b);
}

void period_order_sort(const struct period_order *order, GPtrArray *names)
{
	g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < order->entries->len; i++)
		g_hash_table_insert(places, entry_at(order, i)->name, GSIZE_TO_POINTER(i + 1));
	g_ptr_array_sort_with_data(names, compare_names, places);
}
