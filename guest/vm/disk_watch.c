#include "guest/vm/disk_watch.h"

#include "guestmount/drives.h"
#include "host/base/clock.h"
#include "host/base/thread.h"
#include "host/perfdata/notes/device_notes.h"

#include <errno.h>

#define INTERVAL_NS (2 * SECOND_NS)
#define PATIENCE_NS (3 * SECOND_NS)

enum {
	REST_FACTOR = 20 /* On a large host the interval grows, so that libvirt is mostly left alone. */
};

struct order {
	enum {
		ORDER_ADD,
		ORDER_START,
		ORDER_END,
		ORDER_QUIT,
	} kind;
	int32_t pid;
	char *name, *uuid;
};

/* The thread shares it. */
struct disk_watch {
	char *uri;
	GAsyncQueue *orders, *notes;
	gint is_done;
	GThread *thread; /* From the first domain on. This and the next are the recorder's. */
	uint64_t end_ns;
};

static void order_destroy(void *pointer)
{
	g_free(((struct order *)pointer)->name);
	g_free(((struct order *)pointer)->uuid);
	g_free(pointer);
}

static void watch_clear(void *pointer)
{
	struct disk_watch *watch = pointer;

	g_free(watch->uri);
	g_async_queue_unref(watch->orders);
	g_async_queue_unref(watch->notes);
}

static bool read_disks(struct disk_watch *watch, const struct libvirt *libvirt, const struct order *vm)
{
	g_autoptr(GArray) drives = NULL;

	if (kill(vm->pid, 0) && errno == ESRCH)
		return false;
	if (error_discard(drives_read(libvirt, vm->name, vm->uuid, &drives)))
		return true;
	struct note *note = note_create(NOTE_DISKS, vm->pid, now_ns());
	for (size_t i = 0; i < drives->len; i++) {
		const struct drive *drive = &g_array_index(drives, struct drive, i);
		struct disk_counters disk = { drive->target };
		memcpy(disk.requests, drive->requests, sizeof(disk.requests));
		memcpy(disk.bytes, drive->bytes, sizeof(disk.bytes));
		memcpy(disk.busy_ns, drive->busy_ns, sizeof(disk.busy_ns));
		memcpy(disk.request_limits, drive->request_limits, sizeof(disk.request_limits));
		memcpy(disk.byte_limits, drive->byte_limits, sizeof(disk.byte_limits));
		disk_counters_put(note, &disk);
	}
	g_async_queue_push(watch->notes, note);
	return true;
}

/* Returns when the next reading is due. */
static uint64_t read_all(struct disk_watch *watch, const struct libvirt *libvirt, GPtrArray *vms)
{
	uint64_t start_ns = now_ns();

	for (guint i = vms->len; i--;) {
		if (!read_disks(watch, libvirt, vms->pdata[i]))
			g_ptr_array_remove_index_fast(vms, i);
	}
	uint64_t rest_ns = (now_ns() - start_ns) * REST_FACTOR;
	return start_ns + MAX(INTERVAL_NS, rest_ns);
}

static void take_orders(struct disk_watch *watch, const struct libvirt *libvirt)
{
	g_autoptr(GPtrArray) vms = g_ptr_array_new_with_free_func(order_destroy);

	for (uint64_t next_ns = 0;;) {
		struct order *order =
			next_ns ? g_async_queue_timeout_pop(watch->orders, time_until_ns(next_ns) / 1000 + 1)
				: g_async_queue_pop(watch->orders);
		if (order && order->kind == ORDER_ADD) {
			g_ptr_array_add(vms, order);
			if (next_ns)
				read_disks(watch, libvirt, order);
			continue;
		}
		g_autofree struct order *done = order;
		if (!done || done->kind != ORDER_QUIT)
			next_ns = read_all(watch, libvirt, vms);
		if (done && done->kind >= ORDER_END)
			return;
	}
}

static void *watch_disks(void *pointer)
{
	struct disk_watch *watch = pointer;
	struct libvirt libvirt = { 0 };

	if (!error_discard(libvirt_connect(&libvirt, watch->uri, false)))
		take_orders(watch, &libvirt);
	libvirt_deinit(&libvirt);
	g_atomic_int_set(&watch->is_done, true);
	g_atomic_rc_box_release_full(watch, watch_clear);
	return NULL;
}

struct disk_watch *disk_watch_create(const char *uri)
{
	struct disk_watch *watch = g_atomic_rc_box_new(struct disk_watch);

	*watch = (struct disk_watch){ g_strdup(uri), g_async_queue_new_full(order_destroy),
				      g_async_queue_new_full((GDestroyNotify)note_destroy) };
	return watch;
}

static void give_order(struct disk_watch *watch, struct order order)
{
	g_async_queue_push(watch->orders, g_memdup2(&order, sizeof(order)));
}

void disk_watch_destroy(struct disk_watch *watch)
{
	give_order(watch, (struct order){ ORDER_QUIT });
	if (watch->thread && g_atomic_int_get(&watch->is_done))
		g_thread_join(watch->thread);
	else if (watch->thread)
		g_thread_unref(watch->thread);
	g_atomic_rc_box_release_full(watch, watch_clear);
}

void disk_watch_add(struct disk_watch *watch, int32_t pid, const struct vm_identity *identity)
{
	if (!identity->uuid || watch->end_ns || g_atomic_int_get(&watch->is_done))
		return;
	give_order(watch,
		   (struct order){ ORDER_ADD, pid, g_strdup(identity->name), g_strdup(identity->uuid) });
	if (!watch->thread)
		watch->thread = thread_start("disks", watch_disks, g_atomic_rc_box_acquire(watch));
}

void disk_watch_set_running(struct disk_watch *watch, bool running)
{
	watch->end_ns = running ? 0 : now_ns();
	give_order(watch, (struct order){ running ? ORDER_START : ORDER_END });
}

void disk_watch_collect(struct disk_watch *watch, const struct guest_sink *sink)
{
	for (struct note *note; (note = g_async_queue_try_pop(watch->notes)); note_destroy(note))
		sink->add_note(sink->context, note);
}

bool disk_watch_is_done(struct disk_watch *watch)
{
	return !watch->thread || now_ns() > watch->end_ns + PATIENCE_NS ||
	       (g_atomic_int_get(&watch->is_done) && g_async_queue_length(watch->notes) <= 0);
}
