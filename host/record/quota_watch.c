#include "host/record/quota_watch.h"

#include "host/base/clock.h"
#include "host/perfdata/notes/quota_notes.h"
#include "host/perfdata/record.h"
#include "host/system/cpu_cgroups.h"
#include "host/system/procfs.h"

#define COUNTER_INTERVAL_NS (SECOND_NS / 10)
#define SCAN_INTERVAL_NS SECOND_NS
#define TIMER_DELAY_NS (SECOND_NS / 100) /* For the period's timer to have run. */

enum {
	REST_FACTOR = 20, /* On a large host the intervals grow, to so many times the CPU time of the work. */
	MOST_REMEMBERED = 1 << 18,
};

struct request {
	int32_t pid; /* 0 ends the watch. */
	uint64_t time_ns;
};

struct cgroup {
	uint32_t number; /* From 1, once it has had a quota. */
	struct cpu_quota quota;
	uint64_t scanned_ns;
	struct cpu_throttling counters;
	bool has_counters;
};

struct quota_watch {
	GThread *thread;
	GAsyncQueue *requests, *notes;
	GHashTable *added_tids; /* Only the recorder's thread uses this, and only the watch's what follows. */

	struct cpu_hierarchy hierarchy;
	GHashTable *cgroups; /* By path: those that the last scan met. */
	GHashTable *processes; /* By pid: a table of each thread's last note, as GBytes, by tid. */
	uint32_t last_number;
	uint64_t scan_ns, throttled_period_ns;
};

static const struct cgroup *scan_cgroup(struct quota_watch *watch, const char *path, uint64_t time_ns)
{
	struct cgroup *cgroup = g_hash_table_lookup(watch->cgroups, path);

	if (!cgroup)
		g_hash_table_insert(watch->cgroups, g_strdup(path), cgroup = g_new0(struct cgroup, 1));
	if (cgroup->scanned_ns == watch->scan_ns)
		return cgroup;
	struct cpu_quota before = cgroup->quota;
	cgroup->scanned_ns = watch->scan_ns;
	cgroup->quota = cpu_cgroup_quota(&watch->hierarchy, path);
	if (!cgroup->quota.quota_ns || !memcmp(&before, &cgroup->quota, sizeof(before)))
		return cgroup;
	cgroup->number = cgroup->number ? cgroup->number : ++watch->last_number;
	struct quota_cgroup_note noted = { cgroup->number, cgroup->quota.quota_ns, cgroup->quota.period_ns,
					   path };
	g_async_queue_push(watch->notes, quota_cgroup_note_encode(time_ns, &noted));
	return cgroup;
}

/* NULL unless it is known which quotas hold for the thread. */
static struct note *scan_thread(struct quota_watch *watch, int32_t tid, uint64_t time_ns)
{
	g_autofree char *memberships = procfs_read(NULL, "/proc/%d/cgroup", tid);
	g_autofree char *path = memberships ? cpu_cgroup_find(&watch->hierarchy, memberships) : NULL;
	SCOPED(note_release) struct note *note = quota_thread_note_create(time_ns, tid);
	bool has_quota = false;

	for (bool is_top = !path; !is_top;) {
		const struct cgroup *cgroup = scan_cgroup(watch, path, time_ns);
		if (cgroup->quota.quota_ns)
			quota_thread_note_add(note, cgroup->number);
		has_quota |= cgroup->quota.quota_ns > 0;
		is_top = !path[1];
		char *slash = strrchr(path, '/');
		slash[slash == path] = '\0';
	}
	return path && (has_quota || watch->hierarchy.is_whole) ? TAKE(note) : NULL;
}

/* Notes what has changed. Returns false if the process has ended. */
static bool scan_process(struct quota_watch *watch, int32_t pid, GHashTable *noted, uint64_t time_ns)
{
	g_autoptr(GArray) tids = procfs_threads(pid);

	if (g_hash_table_size(noted) > 2 * tids->len)
		g_hash_table_remove_all(noted);
	for (size_t i = 0; i < tids->len; i++) {
		int32_t tid = g_array_index(tids, int32_t, i);
		SCOPED(note_release) struct note *note = scan_thread(watch, tid, time_ns);
		if (!note)
			continue;
		g_autoptr(GBytes) payload = g_bytes_new(note->payload->data, note->payload->len);
		const GBytes *before = g_hash_table_lookup(noted, GINT_TO_POINTER(tid));
		if (before && g_bytes_equal(before, payload))
			continue;
		g_hash_table_insert(noted, GINT_TO_POINTER(tid), TAKE(payload));
		g_async_queue_push(watch->notes, TAKE(note));
	}
	return tids->len;
}

static gboolean scan_or_drop_process(void *pid, void *noted, void *watch)
{
	return !scan_process(watch, GPOINTER_TO_INT(pid), noted, now_ns());
}

static gboolean is_left(void *path, void *cgroup, void *watch)
{
	return ((struct cgroup *)cgroup)->scanned_ns != ((struct quota_watch *)watch)->scan_ns;
}

static void scan_all(struct quota_watch *watch)
{
	watch->scan_ns = now_ns();
	g_hash_table_foreach_remove(watch->processes, scan_or_drop_process, watch);
	g_hash_table_foreach_remove(watch->cgroups, is_left, watch);
}

static void take_request(struct quota_watch *watch, const struct request *request)
{
	GHashTable *noted = g_hash_table_lookup(watch->processes, GINT_TO_POINTER(request->pid));

	if (!noted) {
		noted = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
		g_hash_table_insert(watch->processes, GINT_TO_POINTER(request->pid), noted);
	}
	scan_process(watch, request->pid, noted, request->time_ns);
}

/* The note's time is from before the reading, so the counters cover all throttling that had ended by then. */
static void read_counters(struct quota_watch *watch)
{
	SCOPED(note_release) struct note *note = quota_counters_note_create(now_ns());
	GHashTableIter cgroups;
	void *path, *value;

	g_hash_table_iter_init(&cgroups, watch->cgroups);
	while (g_hash_table_iter_next(&cgroups, &path, &value)) {
		struct cgroup *cgroup = value;
		struct cpu_throttling counters;
		if (!cgroup->quota.quota_ns || !cpu_cgroup_throttling(&watch->hierarchy, path, &counters) ||
		    (cgroup->has_counters && !memcmp(&counters, &cgroup->counters, sizeof(counters))))
			continue;
		if (counters.nr_throttled)
			watch->throttled_period_ns = MAX(watch->throttled_period_ns, cgroup->quota.period_ns);
		cgroup->counters = counters;
		cgroup->has_counters = true;
		quota_counters_note_add(note, &(struct quota_counters){ cgroup->number, counters.nr_throttled,
									counters.throttled_ns });
	}
	if (watch->last_number)
		g_async_queue_push(watch->notes, TAKE(note));
}

static uint64_t own_cpu_time_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

/* Returns when @work is next due. */
static uint64_t run_paced(struct quota_watch *watch, void (*work)(struct quota_watch *), uint64_t interval_ns)
{
	uint64_t before_ns = own_cpu_time_ns();

	work(watch);
	uint64_t rest_ns = (own_cpu_time_ns() - before_ns) * REST_FACTOR;
	return now_ns() + MAX(interval_ns, rest_ns);
}

static void *watch_quotas(void *context)
{
	struct quota_watch *watch = context;
	uint64_t next_scan_ns = 0, next_read_ns = 0;

	cpu_hierarchy_init(&watch->hierarchy, "/proc/self/mounts");
	for (;;) {
		if (!time_until_ns(next_scan_ns))
			next_scan_ns = run_paced(watch, scan_all, SCAN_INTERVAL_NS);
		if (!time_until_ns(next_read_ns))
			next_read_ns = run_paced(watch, read_counters, COUNTER_INTERVAL_NS);
		g_autofree struct request *request =
			g_async_queue_timeout_pop(watch->requests, time_until_ns(next_read_ns) / 1000 + 1);
		uint32_t last_number = watch->last_number;
		if (request && !request->pid)
			break;
		if (request)
			take_request(watch, request);
		if (watch->last_number > last_number && g_async_queue_length(watch->requests) <= 0)
			next_read_ns = 0;
	}
	if (watch->throttled_period_ns)
		g_usleep((watch->throttled_period_ns + TIMER_DELAY_NS) / 1000);
	read_counters(watch);
	return NULL;
}

struct quota_watch *quota_watch_create(void)
{
	struct quota_watch *watch = g_new(struct quota_watch, 1);

	*watch = (struct quota_watch){
		.requests = g_async_queue_new_full(g_free),
		.notes = g_async_queue_new_full((GDestroyNotify)note_destroy),
		.added_tids = g_hash_table_new(NULL, NULL),
		.cgroups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
	};
	watch->thread = g_thread_new("quotas", watch_quotas, watch);
	return watch;
}

void quota_watch_finish(struct quota_watch *watch)
{
	if (!watch || !watch->thread)
		return;
	g_async_queue_push(watch->requests, g_new0(struct request, 1));
	g_thread_join(TAKE(watch->thread));
}

void quota_watch_destroy(struct quota_watch *watch)
{
	if (!watch)
		return;
	quota_watch_finish(watch);
	g_async_queue_unref(watch->requests);
	g_async_queue_unref(watch->notes);
	g_hash_table_unref(watch->added_tids);
	g_hash_table_unref(watch->cgroups);
	g_hash_table_unref(watch->processes);
	cpu_hierarchy_deinit(&watch->hierarchy);
	g_free(watch);
}

/* Notes take effect after the other records of their time, so these get an earlier one. */
void quota_watch_add(struct quota_watch *watch, int32_t pid, int32_t tid, uint64_t time_ns)
{
	if (!watch || pid <= 0 || !g_hash_table_add(watch->added_tids, GINT_TO_POINTER(tid)))
		return;
	if (g_hash_table_size(watch->added_tids) > MOST_REMEMBERED)
		g_hash_table_remove_all(watch->added_tids);
	g_async_queue_push(watch->requests,
			   g_memdup2(&(struct request){ pid, time_ns - 1 }, sizeof(struct request)));
}

void quota_watch_drain(struct quota_watch *watch, GByteArray *records)
{
	for (struct note *note; watch && (note = g_async_queue_try_pop(watch->notes)); note_destroy(note))
		note_encode(note, records);
}
