#include "host/record/targets/vm_watch.h"

#include "host/machine/kvm_threads.h"
#include "host/record/vm_cgroup.h"
#include "host/system/hypervisors.h"
#include "host/system/procfs.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#define PROBE_INTERVAL_NS 2000000000ULL

enum {
	MAX_REMEMBERED = 1 << 18,
};

struct seen {
	enum {
		ORDINARY,
		HYPERVISOR,
		HELPER,
		UNWANTED, /* A VM that was not asked for, or a helper of one. */
	} role;
	uint64_t since_ns, next_probe_ns;
	uint32_t vms_at_probe;
	int32_t served; /* A helper's hypervisor, or 0. */
	bool is_known;
};

struct vm_watch {
	struct synthesizer *synthesizer;
	const struct resolved_target *target;
	GHashTable *processes; /* struct seen, by pid. */
	GHashTable *vcpu_tids;
	GHashTable *by_cgroup; /* Hypervisors' pids. */
	uint32_t vm_count; /* Of all so far. */
};

struct vm_watch *vm_watch_create(struct synthesizer *synthesizer, const struct resolved_target *target)
{
	struct vm_watch *watch = g_new(struct vm_watch, 1);

	*watch = (struct vm_watch){ synthesizer, target, g_hash_table_new_full(NULL, NULL, NULL, g_free),
				    g_hash_table_new(NULL, NULL),
				    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
	return watch;
}

void vm_watch_destroy(struct vm_watch *watch)
{
	g_hash_table_unref(watch->processes);
	g_hash_table_unref(watch->vcpu_tids);
	g_hash_table_unref(watch->by_cgroup);
	g_free(watch);
}

static struct seen *seen_for(const struct vm_watch *watch, int32_t pid)
{
	struct seen *seen = g_hash_table_lookup(watch->processes, GINT_TO_POINTER(pid));

	if (!seen) {
		seen = g_new0(struct seen, 1);
		g_hash_table_insert(watch->processes, GINT_TO_POINTER(pid), seen);
	}
	return seen;
}

static bool is_wanted(const struct resolved_target *target, int32_t pid)
{
	SCOPED(vm_identity_deinit) struct vm_identity identity = hypervisor_identify(pid);

	if (target->uuids->len)
		return vm_identity_is_among(&identity, target->uuids);
	return !identity.is_appliance || target->tids->len;
}

void vm_watch_add(struct vm_watch *watch, int32_t pid, uint64_t time_ns)
{
	struct seen *seen = seen_for(watch, pid);

	if (seen->role == HYPERVISOR || seen->role == UNWANTED || pid <= 0)
		return;
	*seen = (struct seen){ .role = is_wanted(watch->target, pid) ? HYPERVISOR : UNWANTED,
			       .since_ns = time_ns };
	if (seen->role != HYPERVISOR)
		return;
	char *cgroup = vm_cgroup_of(pid);
	if (cgroup)
		g_hash_table_insert(watch->by_cgroup, cgroup, GINT_TO_POINTER(pid));
	watch->vm_count++;
	synthesizer_add_vm(watch->synthesizer, pid, time_ns);
}

bool vm_watch_has(const struct vm_watch *watch, int32_t pid)
{
	const struct seen *seen = g_hash_table_lookup(watch->processes, GINT_TO_POINTER(pid));

	return seen && seen->role == HYPERVISOR;
}

bool vm_watch_is_target(const struct vm_watch *watch, int32_t pid)
{
	const struct seen *seen = g_hash_table_lookup(watch->processes, GINT_TO_POINTER(pid));

	return seen && (seen->role == HYPERVISOR || seen->role == HELPER);
}

int32_t vm_watch_served(const struct vm_watch *watch, int32_t pid)
{
	const struct seen *seen = g_hash_table_lookup(watch->processes, GINT_TO_POINTER(pid));

	return seen ? seen->served : 0;
}

bool vm_watch_has_vcpu(const struct vm_watch *watch, int32_t tid)
{
	return g_hash_table_contains(watch->vcpu_tids, GINT_TO_POINTER(tid));
}

bool vm_watch_has_had_vm(const struct vm_watch *watch)
{
	return watch->vm_count;
}

/* The rings are drained one after another, so a process's birth can be read after its first samples. */
static void forget_older(struct vm_watch *watch, int32_t pid, uint64_t time_ns)
{
	const struct seen *seen = g_hash_table_lookup(watch->processes, GINT_TO_POINTER(pid));

	if (seen && seen->since_ns < time_ns)
		g_hash_table_remove(watch->processes, GINT_TO_POINTER(pid));
}

static bool is_alive(int32_t pid)
{
	return !kill(pid, 0) || errno != ESRCH;
}

static bool run_same_program(int32_t pid, int32_t other_pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *other_path = g_strdup_printf("/proc/%d/exe", other_pid);
	struct stat file, other;

	return !stat(path, &file) && !stat(other_path, &other) && file.st_dev == other.st_dev &&
	       file.st_ino == other.st_ino;
}

/* The hypervisor whose cgroup @pid is in, or that has forked it as crosvm does for each device. Or 0. */
static int32_t find_served(const struct vm_watch *watch, int32_t pid)
{
	g_autofree char *cgroup = g_hash_table_size(watch->by_cgroup) ? vm_cgroup_of(pid) : NULL;
	int32_t owner = cgroup ? GPOINTER_TO_INT(g_hash_table_lookup(watch->by_cgroup, cgroup)) : 0;

	if (owner && vm_watch_has(watch, owner) && is_alive(owner))
		return owner;
	int32_t parent = watch->vm_count ? procfs_status_number(pid, "PPid") : 0;
	return vm_watch_has(watch, parent) && run_same_program(pid, parent) ? parent : 0;
}

/* A note takes effect after the samples of its own time, and the pid that it gives must be the VM's by then.
 */
static void add_helper(struct vm_watch *watch, struct seen *seen, const struct record *sample, int32_t served)
{
	*seen = (struct seen){ .role = HELPER, .since_ns = sample->time_ns, .served = served };
	synthesizer_add_helper(watch->synthesizer, sample->pid, served,
			       MAX(sample->time_ns - 1, seen_for(watch, served)->since_ns));
}

/* Such a thread can have a sample before its hypervisor has. */
static void add_kernel_helper(struct vm_watch *watch, struct seen *seen, const struct record *sample,
			      int32_t served_tid)
{
	int32_t served = procfs_status_number(served_tid, "Tgid");

	if (served > 0 && !vm_watch_has(watch, served) && hypervisor_has_vm(served, SIZE_MAX))
		vm_watch_add(watch, served, sample->time_ns);
	if (served == sample->pid)
		return;
	if (vm_watch_has(watch, served))
		add_helper(watch, seen, sample, served);
	else
		*seen = (struct seen){ .role = is_wanted(watch->target, served_tid) ? HELPER : UNWANTED,
				       .since_ns = sample->time_ns };
}

static void probe(struct vm_watch *watch, struct seen *seen, const struct record *sample)
{
	g_autofree char *comm = watch->target->only_vms ? procfs_comm(sample->pid) : NULL;
	int32_t served_tid = comm ? comm_served_tid(comm) : -1;

	seen->next_probe_ns = sample->time_ns + PROBE_INTERVAL_NS;
	seen->vms_at_probe = watch->vm_count;
	if (served_tid > 0) {
		add_kernel_helper(watch, seen, sample, served_tid);
	} else if (watch->target->only_vms && hypervisor_has_vm(sample->pid, HYPERVISOR_EARLY_FDS)) {
		vm_watch_add(watch, sample->pid, sample->time_ns);
	} else {
		int32_t served = find_served(watch, sample->pid);
		if (served)
			add_helper(watch, seen, sample, served);
	}
}

static void add_vcpu(struct vm_watch *watch, const struct record *sample)
{
	if (g_hash_table_size(watch->vcpu_tids) >= MAX_REMEMBERED)
		g_hash_table_remove_all(watch->vcpu_tids);
	if (g_hash_table_add(watch->vcpu_tids, GINT_TO_POINTER(sample->tid)))
		synthesizer_add_vcpu(watch->synthesizer, sample->pid, sample->tid, sample->time_ns);
}

static bool observe_sample(struct vm_watch *watch, const struct record *sample)
{
	bool in_kvm = sample->event->attr.type == PERF_TYPE_TRACEPOINT &&
		      (sample->event->is_auxiliary || g_str_equal(sample->event->name, "kvm:kvm_exit") ||
		       g_str_equal(sample->event->name, "kvm:kvm_entry"));
	bool in_guest = in_kvm || cpumode_is_guest(record_cpumode(sample));
	struct seen *seen = seen_for(watch, sample->pid);

	if (in_guest)
		vm_watch_add(watch, sample->pid, sample->time_ns);
	else if (sample->pid > 0 && seen->role == ORDINARY &&
		 (sample->time_ns >= seen->next_probe_ns || seen->vms_at_probe != watch->vm_count))
		probe(watch, seen, sample);
	else if (seen->served && sample->time_ns < seen->since_ns) /* From a ring that is drained later. */
		add_helper(watch, seen, sample, seen->served);
	if (in_guest && seen->role == HYPERVISOR)
		add_vcpu(watch, sample);
	if (seen->role == ORDINARY && !watch->target->only_vms && !seen->is_known) {
		seen->is_known = true;
		synthesizer_add_process(watch->synthesizer, sample->pid);
	}
	return seen->role == ORDINARY ? !watch->target->only_vms : seen->role != UNWANTED;
}

bool vm_watch_observe(struct vm_watch *watch, const struct record *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return record->event->is_host_wide || observe_sample(watch, record);
	if (record->type == PERF_RECORD_FORK) {
		forget_older(watch, record->task.tid, record->time_ns);
		g_hash_table_remove(watch->vcpu_tids, GINT_TO_POINTER(record->task.tid));
	} else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		forget_older(watch, record->comm.pid, record->time_ns);
		if (!watch->target->only_vms)
			synthesizer_add_process(watch->synthesizer, record->comm.pid);
	}
	return true;
}

bool vm_watch_all_ended(const struct vm_watch *watch)
{
	GHashTableIter processes;
	void *pid, *seen;
	bool any = false;

	g_hash_table_iter_init(&processes, watch->processes);
	while (g_hash_table_iter_next(&processes, &pid, &seen)) {
		if (((const struct seen *)seen)->role != HYPERVISOR)
			continue;
		if (is_alive(GPOINTER_TO_INT(pid)))
			return false;
		any = true;
	}
	return any;
}
