#include "host/record/counters.h"

#include "host/base/io.h"
#include "host/record/ring.h"
#include "host/record/targets/exclusion.h"
#include "host/system/procfs.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

struct counters {
	GArray *fds, *manual_fds; /* The second: those that no exec starts. */
	GArray *rings, *cpus; /* The second has each ring's CPU. */
	struct event_list *events;
	struct counter_scope scope;
	GHashTable *late_ids; /* The event of each id that the file's header lacks. */
	bool is_enabled;
	int epoll_fd;
	size_t live_count; /* Of the descriptors whose threads have not ended. */
};

static int fd_at(const struct counters *counters, size_t index)
{
	return g_array_index(counters->fds, int, index);
}

void counters_destroy(struct counters *counters)
{
	g_array_unref(counters->rings);
	for (size_t i = 0; i < counters->fds->len; i++)
		close(fd_at(counters, i));
	g_array_unref(counters->fds);
	g_array_unref(counters->manual_fds);
	g_array_unref(counters->cpus);
	g_hash_table_unref(counters->late_ids);
	fd_release(&counters->epoll_fd);
	g_free(counters);
}

static struct error *explain_refusal(const struct event *event, const struct counter_scope *scope, int code)
{
	g_autofree char *paranoid = procfs_read(NULL, "/proc/sys/kernel/perf_event_paranoid");
	bool hardware = event->attr.type != PERF_TYPE_SOFTWARE && event->attr.type != PERF_TYPE_TRACEPOINT;

	if (!paranoid || code == ENOSYS)
		return error_new("this kernel has no perf events: it needs CONFIG_PERF_EVENTS");
	if ((code == EACCES || code == EPERM) && !geteuid())
		return error_new(
			"no permission to record %s, even as root. In a container, add CAP_PERFMON and allow "
			"perf_event_open",
			event->name);
	if ((code == EACCES || code == EPERM) &&
	    (event->attr.namespaces || event->attr.sample_type & PERF_SAMPLE_PHYS_ADDR))
		return error_new(
			"no permission to record namespaces or physical addresses. Run as root (sudo)");
	if (code == EACCES || code == EPERM)
		return error_new("no permission to record %s. Run as root (sudo), or lower the sysctl "
				 "kernel.perf_event_paranoid from %s to %s",
				 event->name, g_strchomp(paranoid),
				 event->attr.type == PERF_TYPE_TRACEPOINT ? "-1"
				 : scope->tids->len			  ? "1 and record your own processes"
									  : "0");
	bool unsupported = code == ENOENT || code == EOPNOTSUPP || code == ENODEV || code == EINVAL;
	if (unsupported && event->attr.branch_sample_type && !hardware)
		return error_new(
			"cannot record branches with %s: only a hardware event such as cycles has them",
			event->name);
	if (unsupported && event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		return error_new("this machine has no last branch records (LBR) that keep call stacks. Use "
				 "--call-graph fp or dwarf");
	if (unsupported && event->attr.branch_sample_type)
		return error_new(
			"this machine has no last branch records (LBR) of that kind, which -b and -j need");
	if (code == EINVAL && !hardware &&
	    event->attr.sample_type & (PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE))
		return error_new("cannot record %s: --all-cgroups needs Linux 5.7 and CONFIG_CGROUP_PERF, "
				 "and --data-page-size Linux 5.11",
				 event->name);
	if (hardware && unsupported)
		return error_new("cannot record %s: this machine has no hardware counter (PMU) that can "
				 "sample it. Leave "
				 "-e out to use cpu-clock",
				 event->name);
	return error_from_errno(code, "cannot record %s", event->name);
}

/* Lost counts came with Linux 6.0, build ids in map records with 5.12, and text pokes with 5.9. */
static bool drop_newest_feature(struct perf_event_attr *attr)
{
	if (attr->read_format & PERF_FORMAT_LOST)
		attr->read_format &= ~(uint64_t)PERF_FORMAT_LOST;
	else if (attr->build_id)
		attr->build_id = 0;
	else if (attr->text_poke)
		attr->text_poke = 0;
	else
		return false;
	return true;
}

/* Newer kernels give their text pokes, and call chains that may have their frames, only to who may sample the
 * kernel. */
static bool drop_privileged_feature(struct perf_event_attr *attr)
{
	if (!attr->exclude_kernel || attr->exclude_callchain_kernel)
		return false;
	attr->text_poke = 0;
	attr->exclude_callchain_kernel = 1;
	return true;
}

/* With @silent it takes no samples, and only reports threads and maps. */
static int open_counter(struct event *event, int32_t tid, int32_t cpu, bool silent)
{
	int fd;

	do {
		struct perf_event_attr attr = exclusion_widen(&event->attr);
		if (silent) {
			attr.type = PERF_TYPE_SOFTWARE;
			attr.config = PERF_COUNT_SW_DUMMY;
			attr.precise_ip = 0;
			attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
		}
		fd = (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	} while (fd < 0 && !event->ids->len &&
		 (errno == EINVAL ? drop_newest_feature(&event->attr)
				  : errno == EACCES && drop_privileged_feature(&event->attr)));
	return fd;
}

static bool follows_target(const struct event *event)
{
	return !event->is_host_wide && !event->is_counted;
}

static struct error *attach(struct counters *counters, struct event_list *events, struct event *event, int fd,
			    struct ring *ring, size_t ring_pages)
{
	uint64_t id;

	g_array_append_val(counters->fds, fd);
	counters->live_count += follows_target(event);
	if (!event->attr.enable_on_exec && !event->is_counted)
		g_array_append_val(counters->manual_fds, fd);
	if (event->filter)
		ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->filter);
	if (!ring->control)
		TRY(ring_init(ring, fd, ring_pages));
	if ((ring->fd != fd && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd)) ||
	    ioctl(fd, PERF_EVENT_IOC_ID, &id) ||
	    epoll_ctl(counters->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN, { .fd = fd } }))
		return error_from_errno(errno, "cannot set up %s", event->name);
	if (counters->is_enabled)
		g_hash_table_insert(counters->late_ids, GSIZE_TO_POINTER(id), event);
	else
		event_list_add_ids(events, event, cursor_make(&id, sizeof(id), false));
	return NULL;
}

/* A CPU that is not sampled still reports what is mapped on it, since the process may move to one that is. */
static struct error *open_on_cpu(struct counters *counters, struct event_list *events,
				 const struct counter_scope *scope, int32_t cpu, struct ring *ring)
{
	bool silent = scope->cpus->len && !number_list_has(scope->cpus, cpu);

	for (size_t t = 0; t < MAX(scope->tids->len, 1); t++) {
		for (uint32_t e = 0; e < (silent ? 1 : events->events->len); e++) {
			struct event *event = event_list_at(events, e);
			/* A thread's event outlasts its CPU's time offline. */
			if (event->is_counted	  ? event->ids->len
			    : event->is_host_wide ? t
						  : counters->is_enabled && scope->tids->len)
				continue;
			int fd = open_counter(event,
					      scope->tids->len && follows_target(event)
						      ? g_array_index(scope->tids, int32_t, t)
						      : -1,
					      cpu, silent);
			if (fd < 0 && errno != ESRCH)
				return explain_refusal(event, scope, errno);
			if (fd >= 0)
				TRY(attach(counters, events, event, fd, ring, scope->ring_pages));
			if (fd >= 0 && !silent)
				TRY(scope->guests->methods->attach(scope->guests, event, fd, (uint32_t)cpu));
		}
	}
	return NULL;
}

/* Running out later would silently cost names, since whatever finds them opens files. */
static struct error *reserve_descriptors(const struct event_list *events, const struct counter_scope *scope,
					 const GArray *online)
{
	size_t threads = MAX(scope->tids->len, 1), on_sampled = 1; /* For the watch on the CPU. */
	size_t sampled = scope->cpus->len ? MIN(scope->cpus->len, online->len) : online->len;
	uint64_t limit = io_allow_many_files();

	for (uint32_t i = 0; i < events->events->len; i++)
		on_sampled += follows_target(event_list_at(events, i)) ? threads : 1;
	size_t needed = procfs_count_own_fds() + sampled * on_sampled + (online->len - sampled) * threads +
			scope->spare_fds;
	if (needed <= limit)
		return NULL;
	return error_new(
		"this needs %zu open files, and the limit is %zu. Raise ulimit -n%s", needed, (size_t)limit,
		threads > 1 ? ", or record with --domain or -a, which need none for each thread" : "");
}

struct error *counters_create(struct event_list *events, const struct counter_scope *scope,
			      struct counters **ret)
{
	SCOPED(counters_release) struct counters *counters = g_new0(struct counters, 1);
	g_autoptr(GArray) online = procfs_online_cpus();

	counters->fds = g_array_new(FALSE, FALSE, sizeof(int));
	counters->manual_fds = g_array_new(FALSE, FALSE, sizeof(int));
	counters->rings = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct ring)), online->len);
	g_array_set_clear_func(counters->rings, (GDestroyNotify)ring_deinit);
	counters->cpus = g_array_ref(online);
	counters->events = events;
	counters->scope = *scope;
	counters->late_ids = g_hash_table_new(NULL, NULL);
	counters->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (!online->len)
		return error_new("cannot read /sys/devices/system/cpu/online: mount sysfs");
	for (size_t i = 0; i < scope->cpus->len; i++) {
		if (!number_list_has(online, g_array_index(scope->cpus, int32_t, i)))
			return error_new("there is no online CPU %d", g_array_index(scope->cpus, int32_t, i));
	}
	TRY(reserve_descriptors(events, scope, online));
	for (uint32_t i = 0; i < events->events->len; i++) {
		struct event *event = event_list_at(events, i);
		event->attr.inherit = scope->follow_children && follows_target(event);
		event->attr.enable_on_exec = scope->start_at_exec && follows_target(event);
		/* The threads that a vCPU waits for need names too. */
		if (event->attr.context_switch && event->is_host_wide && scope->tids->len)
			event->attr.comm = event->attr.comm_exec = event->attr.task = 1;
	}
	for (size_t i = 0; i < online->len; i++)
		TRY(open_on_cpu(counters, events, scope, g_array_index(online, int32_t, i),
				&g_array_index(counters->rings, struct ring, i)));
	if (!counters->live_count)
		return error_new("what was to be recorded has already ended");
	*ret = TAKE(counters);
	return NULL;
}

void counters_enable(struct counters *counters)
{
	counters->is_enabled = true;
	for (size_t i = counters->manual_fds->len; i--;)
		ioctl(g_array_index(counters->manual_fds, int, i), PERF_EVENT_IOC_ENABLE, 0);
}

struct error *counters_reopen(struct counters *counters, int32_t cpu)
{
	size_t ring = 0, first_new = counters->fds->len;

	while (ring < counters->cpus->len && g_array_index(counters->cpus, int32_t, ring) != cpu)
		ring++;
	if (ring == counters->cpus->len && counters->scope.tids->len)
		return error_new(
			"a command, -p and -t are recorded only on the CPUs that were online at the start");
	if (!counters->is_enabled)
		return NULL;
	if (ring == counters->cpus->len) {
		g_array_append_val(counters->cpus, cpu);
		g_array_set_size(counters->rings, counters->cpus->len);
	}
	TRY(open_on_cpu(counters, counters->events, &counters->scope, cpu,
			&g_array_index(counters->rings, struct ring, ring)));
	for (size_t i = counters->fds->len; i-- > first_new;)
		ioctl(fd_at(counters, i), PERF_EVENT_IOC_ENABLE, 0);
	return NULL;
}

void counters_disable(struct counters *counters)
{
	counters->is_enabled = false;
	for (size_t i = 0; i < counters->fds->len; i++)
		ioctl(fd_at(counters, i), PERF_EVENT_IOC_DISABLE, 0);
}

int counters_fd(const struct counters *counters)
{
	return counters->epoll_fd;
}

bool counters_finished(struct counters *counters)
{
	struct epoll_event ready[256];
	int count = epoll_wait(counters->epoll_fd, ready, G_N_ELEMENTS(ready), 0);

	for (int i = 0; i < count; i++) {
		if (ready[i].events & EPOLLHUP &&
		    !epoll_ctl(counters->epoll_fd, EPOLL_CTL_DEL, ready[i].data.fd, NULL))
			counters->live_count--;
	}
	return !counters->live_count;
}

static void replace_late_id(const struct counters *counters, uint8_t *field)
{
	uint64_t id;

	memcpy(&id, field, sizeof(id));
	const struct event *event = g_hash_table_lookup(counters->late_ids, GSIZE_TO_POINTER(id));
	if (event)
		memcpy(field, event->ids->data, sizeof(id));
}

/* An identifier is a sample's first field, and any other record's last. */
static void replace_late_ids(const struct counters *counters, uint8_t *records, size_t size)
{
	bool has_identifiers = event_list_at(counters->events, 0)->attr.sample_type & PERF_SAMPLE_IDENTIFIER;
	struct perf_event_header header;

	for (size_t at = 0; at < size; at += header.size) {
		memcpy(&header, records + at, sizeof(header));
		if (header.type == PERF_RECORD_LOST)
			replace_late_id(counters, records + at + sizeof(header));
		if (has_identifiers)
			replace_late_id(counters, records + at +
							  (header.type == PERF_RECORD_SAMPLE
								   ? sizeof(header)
								   : header.size - sizeof(uint64_t)));
	}
}

void counters_drain(const struct counters *counters, GByteArray *out)
{
	size_t start = out->len;

	for (size_t i = 0; i < counters->rings->len; i++)
		ring_drain(&g_array_index(counters->rings, struct ring, i), out);
	if (g_hash_table_size(counters->late_ids) && out->len > start)
		replace_late_ids(counters, out->data + start, out->len - start);
}

uint64_t counters_lost(const struct counters *counters)
{
	uint64_t lost = 0;

	for (size_t i = 0; i < counters->fds->len; i++) {
		struct {
			uint64_t value, id, lost;
		} reading;
		if (read(fd_at(counters, i), &reading, sizeof(reading)) == sizeof(reading))
			lost += reading.lost;
	}
	return lost;
}
