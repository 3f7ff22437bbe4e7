#include "host/record/cpu_watch.h"

#include "host/system/procfs.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

enum {
	SEVERAL_TICKS_US = 30000
};

struct cpu_watch {
	const GArray *wanted;
	bool has_cpu_wide_events;
	GHashTable *witnesses; /* By CPU: a descriptor, or -1 where there is nothing to look for. */
};

/* An event that does nothing, and shares the fate of the others on its CPU. */
static int open_witness(int32_t cpu)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED };

	return (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void close_witness(void *fd)
{
	fd_release(&(int){ GPOINTER_TO_INT(fd) });
}

static bool stands_still(int fd, unsigned long for_us)
{
	struct {
		uint64_t value, enabled_ns;
	} first, second;

	if (read(fd, &first, sizeof(first)) <= 0)
		return false;
	if (for_us)
		g_usleep(for_us);
	return read(fd, &second, sizeof(second)) > 0 && first.enabled_ns == second.enabled_ns;
}

/* Without a stable TSC, a running CPU's clock too can stand still until its next tick. */
static bool has_stopped(int fd)
{
	return fd >= 0 && stands_still(fd, 0) && stands_still(fd, SEVERAL_TICKS_US);
}

static GArray *wanted_online(const struct cpu_watch *watch)
{
	GArray *cpus = procfs_online_cpus();

	for (guint i = cpus->len; watch->wanted->len && i--;) {
		if (!number_list_has(watch->wanted, g_array_index(cpus, int32_t, i)))
			g_array_remove_index(cpus, i);
	}
	return cpus;
}

struct cpu_watch *cpu_watch_create(const GArray *wanted, bool has_cpu_wide_events)
{
	struct cpu_watch *watch = g_new(struct cpu_watch, 1);

	*watch = (struct cpu_watch){ wanted, has_cpu_wide_events,
				     g_hash_table_new_full(NULL, NULL, NULL, close_witness) };
	g_autoptr(GArray) cpus = wanted_online(watch);
	for (size_t i = 0; i < cpus->len; i++) {
		int32_t cpu = g_array_index(cpus, int32_t, i);
		g_hash_table_insert(watch->witnesses, GINT_TO_POINTER(cpu),
				    GINT_TO_POINTER(has_cpu_wide_events ? open_witness(cpu) : -1));
	}
	return watch;
}

void cpu_watch_destroy(struct cpu_watch *watch)
{
	g_hash_table_unref(watch->witnesses);
	g_free(watch);
}

GArray *cpu_watch_take_unsampled(struct cpu_watch *watch)
{
	GArray *cpus = wanted_online(watch);

	for (guint i = cpus->len; i--;) {
		void *cpu = GINT_TO_POINTER(g_array_index(cpus, int32_t, i)), *fd;
		if (g_hash_table_lookup_extended(watch->witnesses, cpu, NULL, &fd) &&
		    !has_stopped(GPOINTER_TO_INT(fd)))
			g_array_remove_index(cpus, i);
		else
			g_hash_table_insert(watch->witnesses, cpu,
					    GINT_TO_POINTER(watch->has_cpu_wide_events
								    ? open_witness(GPOINTER_TO_INT(cpu))
								    : -1));
	}
	return cpus;
}
