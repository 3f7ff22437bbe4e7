#include "guest/linux/resets.h"

#include "host/base/clock.h"
#include "host/machine/locations.h"

/* Real mode and the BIOS lie below it. Linux's programs do not. */
#define FIRMWARE_END (1 << 20)
/* Samples that follow one another this closely are of one event, such as a reset or a CPU's start. */
#define EVENT_GAP_NS (SECOND_NS / 10)

enum {
	MOST_EVENTS = 256
};

struct foreign_run {
	uint64_t first_ns, last_ns;
};

struct watched_kernel {
	struct kernel_extent extent;
	uint64_t since_ns;
	GArray *runs; /* struct foreign_run */
};

struct resets {
	GMutex lock;
	GHashTable *kernels; /* By pid. */
};

bool address_shows_reset(struct kernel_extent kernel, uint64_t ip)
{
	return ip < FIRMWARE_END ||
	       (address_is_in_image_area(ip) && (ip < kernel.start_gva || ip >= kernel.end_gva));
}

static void watched_kernel_destroy(void *pointer)
{
	g_array_unref(((struct watched_kernel *)pointer)->runs);
	g_free(pointer);
}

struct resets *resets_create(void)
{
	struct resets *resets = g_new(struct resets, 1);

	g_mutex_init(&resets->lock);
	resets->kernels = g_hash_table_new_full(NULL, NULL, NULL, watched_kernel_destroy);
	return resets;
}

void resets_destroy(struct resets *resets)
{
	g_hash_table_unref(resets->kernels);
	g_mutex_clear(&resets->lock);
	g_free(resets);
}

void resets_confirm(struct resets *resets, int32_t pid, struct kernel_extent extent, uint64_t since_ns)
{
	LOCK_SCOPE(&resets->lock);
	struct watched_kernel *kernel = g_hash_table_lookup(resets->kernels, GINT_TO_POINTER(pid));

	if (!kernel) {
		kernel = g_new(struct watched_kernel, 1);
		kernel->runs = g_array_new(FALSE, FALSE, sizeof(struct foreign_run));
		g_hash_table_insert(resets->kernels, GINT_TO_POINTER(pid), kernel);
	}
	kernel->extent = extent;
	kernel->since_ns = since_ns;
	for (guint i = kernel->runs->len; i--;) {
		if (g_array_index(kernel->runs, struct foreign_run, i).last_ns <= since_ns)
			g_array_remove_index_fast(kernel->runs, i);
	}
}

void resets_add_sample(struct resets *resets, int32_t pid, uint64_t time_ns, uint64_t ip, bool is_firmware)
{
	LOCK_SCOPE(&resets->lock);
	struct watched_kernel *kernel = g_hash_table_lookup(resets->kernels, GINT_TO_POINTER(pid));

	if (!kernel || time_ns <= kernel->since_ns ||
	    !(is_firmware || address_shows_reset(kernel->extent, ip)))
		return;
	for (guint i = kernel->runs->len; i--;) {
		struct foreign_run *run = &g_array_index(kernel->runs, struct foreign_run, i);
		if (time_ns + EVENT_GAP_NS >= run->first_ns && time_ns <= run->last_ns + EVENT_GAP_NS) {
			*run = (struct foreign_run){ MIN(run->first_ns, time_ns),
						     MAX(run->last_ns, time_ns) };
			return;
		}
	}
	if (kernel->runs->len < MOST_EVENTS)
		g_array_append_vals(kernel->runs, &(struct foreign_run){ time_ns, time_ns }, 1);
}

uint64_t resets_take(struct resets *resets, int32_t pid)
{
	LOCK_SCOPE(&resets->lock);
	const struct watched_kernel *kernel = g_hash_table_lookup(resets->kernels, GINT_TO_POINTER(pid));
	uint64_t first_ns = UINT64_MAX;

	for (size_t i = 0; kernel && i < kernel->runs->len; i++)
		first_ns = MIN(first_ns, MAX(g_array_index(kernel->runs, struct foreign_run, i).first_ns,
					     kernel->since_ns));
	g_hash_table_remove(resets->kernels, GINT_TO_POINTER(pid));
	return first_ns == UINT64_MAX ? 0 : first_ns;
}
