#include "host/record/synthesis/synthesizer.h"

#include "host/machine/ksymbols.h"
#include "host/machine/machine_notes.h"
#include "host/record/kernel_maps.h"
#include "host/record/synthesis/synthesize.h"
#include "host/record/synthesis/synthesize_host.h"
#include "host/symbols/kernel/kernel_files.h"
#include "host/system/hypervisors.h"
#include "host/system/procfs.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

enum {
	KERNEL_THREADS = 4,
	MAX_QUICK_JOBS = 4096,
	BATCH_SIZE = 1 << 20,
};

/* The host or a guest, whose kernel is looked at again and again.
 * While it is busy only its job touches it. */
struct watched {
	struct synthesizer *synthesizer;
	int32_t pid;
	int busy; /* Atomic. */
	bool retired; /* Its process has ended. For the recorder's thread alone. */
	char *problem; /* The last that was noted. */
	uint64_t time_ns; /* From when the next finding holds. */
	GArray *programs; /* As they were last seen, */
	uint64_t programs_ns; /* and when. */
	char *name; /* Under the lock. */
	void *state; /* The guest source's; for the host, the last list of modules. */
};

struct job {
	void (*run)(struct synthesizer *synthesizer, const struct job *job);
	struct watched *watched;
	int32_t pid, tid;
	uint64_t time_ns;
};

struct synthesizer {
	const struct event *event;
	struct synthesizer_sources sources;
	GThreadPool *quick, *slow; /* A guest whose files hang cannot hold up the names of threads and VMs. */
	int open_jobs, open_descriptions; /* Atomic. */
	struct batches *batches;
	GArray *pids; /* Those to describe at the start, or NULL for all. */
	GPtrArray *watched;
	GHashTable *latest; /* The watched, by pid. */
	GMutex lock;
	GByteArray *guest_build_ids; /* Under the lock. */
};

static void run_job(void *pointer, void *context)
{
	g_autofree struct job *job = pointer;
	struct synthesizer *synthesizer = context;

	pthread_setname_np(pthread_self(), "kvmprof");
	job->run(synthesizer, job);
	g_atomic_int_add(&synthesizer->open_jobs, -1);
}

static void submit(struct synthesizer *synthesizer, GThreadPool *pool, struct job job)
{
	g_atomic_int_inc(&synthesizer->open_jobs);
	g_thread_pool_push(pool, g_memdup2(&job, sizeof(job)), NULL);
}

static void add_guest_build_id(struct synthesizer *synthesizer, int32_t pid,
			       const struct kernel_symbols *kernel)
{
	LOCK_SCOPE(&synthesizer->lock);
	g_autofree char *name = kernel_maps_name(pid);

	metadata_put_build_id(synthesizer->guest_build_ids, pid, name, &kernel->text.build_id);
}

static void deliver_kernel(struct synthesizer *synthesizer, int32_t pid, uint64_t time_ns,
			   const struct kernel_symbols *kernel)
{
	GByteArray *text = g_byte_array_new(), *modules = pid == HOST_PID ? text : g_byte_array_new();

	kernel_maps_put_text(synthesizer->event, pid, kernel, text);
	kernel_maps_put_modules(synthesizer->event, pid, kernel, modules);
	if (pid == HOST_PID)
		batches_add_host_maps(synthesizer->batches, kernel, text);
	else
		batches_add_guest_maps(synthesizer->batches, kernel, text, modules);
	if (pid != HOST_PID && kernel->text.size)
		add_guest_build_id(synthesizer, pid, kernel);
	batches_add_kernel(synthesizer->batches, pid, time_ns, kernel);
}

static void synthesize_processes(struct synthesizer *synthesizer, const struct job *job)
{
	g_autoptr(GArray) pids = synthesizer->pids ? g_array_ref(synthesizer->pids) : procfs_processes();
	g_autoptr(GHashTable) cache = synthesize_cache_create();
	GByteArray *batch = g_byte_array_new();

	for (size_t i = 0; i < pids->len; i++) {
		synthesize_process(synthesizer->event, g_array_index(pids, int32_t, i), 0, cache, batch);
		if (batch->len >= BATCH_SIZE) {
			batches_add(synthesizer->batches, batch);
			batch = g_byte_array_new();
		}
	}
	batches_add(synthesizer->batches, batch);
	batch = g_byte_array_new();
	synthesize_bpf_programs(synthesizer->event, batch);
	batches_add_host_maps(synthesizer->batches, NULL, batch);
}

static void describe_late_process(struct synthesizer *synthesizer, const struct job *job)
{
	g_autoptr(GHashTable) cache = synthesize_cache_create();
	GByteArray *batch = g_byte_array_new();

	synthesize_process(synthesizer->event, job->pid, job->time_ns, cache, batch);
	batches_add(synthesizer->batches, batch);
	g_atomic_int_add(&synthesizer->open_descriptions, -1);
}

static void describe_unrecorded_vm(struct synthesizer *synthesizer, const struct job *job)
{
	SCOPED(vm_identity_deinit) struct vm_identity identity = hypervisor_identify(job->pid);

	if (hypervisor_has_vm(job->pid, SIZE_MAX))
		batches_add_note(synthesizer->batches,
				 machine_note_unrecorded_vm(job->pid, job->time_ns, identity.name));
}

static void synthesize_given_kernels(struct synthesizer *synthesizer, const struct job *job)
{
	if (synthesizer->sources.host_kernel)
		deliver_kernel(synthesizer, HOST_PID, job->time_ns, synthesizer->sources.host_kernel);
	if (synthesizer->sources.default_guest_kernel)
		deliver_kernel(synthesizer, DEFAULT_GUEST_PID, job->time_ns,
			       synthesizer->sources.default_guest_kernel);
}

/* The names and addresses of the modules, without the counts of users, which change all the time. */
static char *list_host_modules(const struct file_source *root)
{
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_symbols_create("");
	GString *list = g_string_new(NULL);

	error_destroy(kernel_files_read_module_list(root, kernel));
	for (size_t i = 0; i < kernel->modules->len; i++) {
		const struct code_region *module = kernel_symbols_module(kernel, i);
		g_string_append_printf(list, "%s %" G_GINT64_MODIFIER "x\n", module->name, module->start);
	}
	return g_string_free(list, FALSE);
}

static struct error *read_host_kernel(const struct synthesizer_sources *sources, void **state,
				      struct kernel_finding *ret)
{
	g_autofree char *before = *state;

	*state = list_host_modules(sources->host_root);
	ret->confirmed = !g_strcmp0(before, *state);
	return ret->confirmed
		       ? NULL
		       : kernel_files_read_running(sources->host_root, sources->warnings, &ret->kernel);
}

static void note_problem(struct synthesizer *synthesizer, struct watched *watched, const char *problem)
{
	if (!g_strcmp0(problem, watched->problem))
		return;
	g_free(watched->problem);
	watched->problem = g_strdup(problem);
	if (watched->pid == HOST_PID)
		warnings_add(synthesizer->sources.warnings, "the host's kernel will have no names: %s",
			     problem);
	else
		batches_add_note(synthesizer->batches,
				 machine_note_problem(watched->pid, watched->time_ns, problem));
}

/* Takes @programs over. */
static void deliver_programs(struct synthesizer *synthesizer, struct watched *watched, GArray *programs,
			     uint64_t time_ns)
{
	g_autoptr(GPtrArray) notes = g_ptr_array_new();

	ksymbols_note_programs(watched->pid, watched->programs, watched->programs_ns, programs, time_ns,
			       notes);
	for (size_t i = 0; i < notes->len; i++)
		batches_add_note(synthesizer->batches, notes->pdata[i]);
	g_array_unref(watched->programs);
	watched->programs = programs;
	watched->programs_ns = time_ns;
}

static GArray *no_programs(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct guest_program));
}

static void synthesize_kernel(struct synthesizer *synthesizer, const struct job *job)
{
	const struct synthesizer_sources *sources = &synthesizer->sources;
	struct watched *watched = job->watched;
	struct kernel_finding found = { 0 };
	SCOPED(error_release)
	struct error *err = watched->pid == HOST_PID
				    ? read_host_kernel(sources, &watched->state, &found)
				    : sources->guests.read(sources->guests.context, watched->pid,
							   watched->name, &watched->state, &found);

	if (err)
		note_problem(synthesizer, watched, error_message(err));
	if (found.gone_ns)
		watched->time_ns = found.gone_ns;
	if (found.gone && !found.kernel)
		batches_add_kernel(synthesizer->batches, watched->pid, watched->time_ns, NULL);
	if (found.kernel)
		deliver_kernel(synthesizer, watched->pid, watched->time_ns, found.kernel);
	if (found.gone)
		deliver_programs(synthesizer, watched, no_programs(),
				 MAX(watched->time_ns, watched->programs_ns));
	if (found.programs)
		deliver_programs(synthesizer, watched, found.programs, job->time_ns);
	/* The next kernel, whenever it is found, took over after this one was last seen to run. */
	if (found.kernel || found.confirmed)
		watched->time_ns = job->time_ns + 1;
	kernel_symbols_destroy(found.kernel);
	g_atomic_int_set(&watched->busy, false);
}

static void synthesize_vm(struct synthesizer *synthesizer, const struct job *job)
{
	SCOPED(vm_identity_deinit) struct vm_identity identity = hypervisor_identify(job->pid);

	batches_add_note(synthesizer->batches, machine_note_vm(job->pid, job->time_ns, identity.name));
	g_mutex_lock(&synthesizer->lock);
	job->watched->name = TAKE(identity.name);
	g_mutex_unlock(&synthesizer->lock);
	submit(synthesizer, synthesizer->slow,
	       (struct job){ synthesize_kernel, job->watched, .time_ns = job->time_ns });
}

static void synthesize_vcpu(struct synthesizer *synthesizer, const struct job *job)
{
	int32_t index = hypervisor_vcpu_index(job->pid, job->tid);

	if (index >= 0)
		batches_add_note(synthesizer->batches,
				 machine_note_vcpu(job->pid, job->time_ns, job->tid, index));
}

static void run_process_hook(struct synthesizer *synthesizer, const struct job *job)
{
	synthesizer->sources.processes.on_process(synthesizer->sources.processes.context, job->pid);
}

static void watched_destroy(void *pointer)
{
	struct watched *watched = pointer;

	if (watched->state)
		(watched->pid == HOST_PID ? g_free
					  : watched->synthesizer->sources.guests.forget)(watched->state);
	g_array_unref(watched->programs);
	g_free(watched->problem);
	g_free(watched->name);
	g_free(watched);
}

struct synthesizer *synthesizer_create(const struct event *event, const struct synthesizer_sources *sources)
{
	struct synthesizer *synthesizer = g_new(struct synthesizer, 1);
	GByteArray *placeholder = g_byte_array_new();

	*synthesizer = (struct synthesizer){
		.event = event,
		.sources = *sources,
		.quick = g_thread_pool_new(run_job, synthesizer, 2, FALSE, NULL),
		.slow = g_thread_pool_new(run_job, synthesizer, KERNEL_THREADS, FALSE, NULL),
		.batches = batches_create(event->attr.sample_type & PERF_SAMPLE_ADDR),
		.watched = g_ptr_array_new_with_free_func(watched_destroy),
		.latest = g_hash_table_new(NULL, NULL),
		.guest_build_ids = g_byte_array_new(),
	};
	g_mutex_init(&synthesizer->lock);
	kernel_maps_put_placeholder(event, placeholder);
	batches_add(synthesizer->batches, placeholder);
	return synthesizer;
}

bool synthesizer_destroy(struct synthesizer *synthesizer)
{
	if (!synthesizer_is_idle(synthesizer))
		return false;
	g_thread_pool_free(synthesizer->quick, FALSE, TRUE);
	g_thread_pool_free(synthesizer->slow, FALSE, TRUE);
	batches_destroy(synthesizer->batches);
	g_clear_pointer(&synthesizer->pids, g_array_unref);
	g_ptr_array_unref(synthesizer->watched);
	g_hash_table_unref(synthesizer->latest);
	g_byte_array_unref(synthesizer->guest_build_ids);
	g_mutex_clear(&synthesizer->lock);
	g_free(synthesizer);
	return true;
}

static struct watched *watch(struct synthesizer *synthesizer, int32_t pid, uint64_t time_ns)
{
	struct watched *watched = g_new(struct watched, 1);
	struct watched *earlier = g_hash_table_lookup(synthesizer->latest, GINT_TO_POINTER(pid));

	if (earlier)
		earlier->retired = true;
	*watched = (struct watched){ .synthesizer = synthesizer,
				     .pid = pid,
				     .busy = true,
				     .time_ns = time_ns,
				     .programs = no_programs(),
				     .programs_ns = time_ns };
	g_ptr_array_add(synthesizer->watched, watched);
	g_hash_table_insert(synthesizer->latest, GINT_TO_POINTER(pid), watched);
	return watched;
}

void synthesizer_start(struct synthesizer *synthesizer, GArray *pids, uint64_t time_ns)
{
	synthesizer->pids = pids ? g_array_ref(pids) : NULL;
	submit(synthesizer, synthesizer->quick, (struct job){ .run = synthesize_processes });
	submit(synthesizer, synthesizer->slow, (struct job){ synthesize_given_kernels, .time_ns = time_ns });
	if (!synthesizer->sources.host_kernel)
		submit(synthesizer, synthesizer->slow,
		       (struct job){ synthesize_kernel, watch(synthesizer, HOST_PID, time_ns),
				     .time_ns = time_ns });
}

void synthesizer_add_description(struct synthesizer *synthesizer, int32_t pid, uint64_t time_ns)
{
	g_atomic_int_inc(&synthesizer->open_descriptions);
	submit(synthesizer, synthesizer->quick,
	       (struct job){ describe_late_process, .pid = pid, .time_ns = time_ns });
}

bool synthesizer_owes_descriptions(struct synthesizer *synthesizer)
{
	return g_atomic_int_get(&synthesizer->open_descriptions);
}

void synthesizer_add_unrecorded_vm(struct synthesizer *synthesizer, int32_t pid, uint64_t time_ns)
{
	if (g_thread_pool_unprocessed(synthesizer->quick) < MAX_QUICK_JOBS)
		submit(synthesizer, synthesizer->quick,
		       (struct job){ describe_unrecorded_vm, .pid = pid, .time_ns = time_ns });
}

void synthesizer_add_helper(struct synthesizer *synthesizer, int32_t pid, int32_t hypervisor_pid,
			    uint64_t time_ns)
{
	batches_add_note(synthesizer->batches, machine_note_helper(pid, time_ns, hypervisor_pid));
	synthesizer_add_process(synthesizer, pid);
}

void synthesizer_add_process(struct synthesizer *synthesizer, int32_t pid)
{
	if (synthesizer->sources.processes.on_process &&
	    g_thread_pool_unprocessed(synthesizer->quick) < MAX_QUICK_JOBS)
		submit(synthesizer, synthesizer->quick, (struct job){ run_process_hook, .pid = pid });
}

void synthesizer_add_vm(struct synthesizer *synthesizer, int32_t pid, uint64_t time_ns)
{
	submit(synthesizer, synthesizer->quick,
	       (struct job){ synthesize_vm, watch(synthesizer, pid, time_ns), pid, .time_ns = time_ns });
	synthesizer_add_process(synthesizer, pid);
}

void synthesizer_add_vcpu(struct synthesizer *synthesizer, int32_t pid, int32_t tid, uint64_t time_ns)
{
	if (g_thread_pool_unprocessed(synthesizer->quick) < MAX_QUICK_JOBS)
		submit(synthesizer, synthesizer->quick,
		       (struct job){ synthesize_vcpu, NULL, pid, tid, time_ns });
}

void synthesizer_refresh(struct synthesizer *synthesizer, uint64_t time_ns)
{
	for (size_t i = 0; i < synthesizer->watched->len; i++) {
		struct watched *watched = synthesizer->watched->pdata[i];
		if (!watched->retired && watched->pid != HOST_PID && kill(watched->pid, 0) && errno == ESRCH)
			watched->retired = true;
		if (!watched->retired && g_atomic_int_compare_and_exchange(&watched->busy, false, true))
			submit(synthesizer, synthesizer->slow,
			       (struct job){ synthesize_kernel, watched, .time_ns = time_ns });
	}
}

bool synthesizer_is_idle(struct synthesizer *synthesizer)
{
	return !g_atomic_int_get(&synthesizer->open_jobs);
}

char *synthesizer_vm_name(struct synthesizer *synthesizer, int32_t pid)
{
	LOCK_SCOPE(&synthesizer->lock);
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; i < synthesizer->watched->len; i++) {
		const struct watched *watched = synthesizer->watched->pdata[i];
		if (watched->pid == pid && watched->name)
			g_string_append_printf(names, "%s%s", names->len ? " and " : "", watched->name);
	}
	return names->len ? g_strdup(names->str) : NULL;
}

void synthesizer_write_build_ids(struct synthesizer *synthesizer, struct writer *writer)
{
	LOCK_SCOPE(&synthesizer->lock);

	if (synthesizer->guest_build_ids->len)
		writer_add_feature(writer, FEATURE_BUILD_ID, synthesizer->guest_build_ids);
}

struct batches *synthesizer_batches(struct synthesizer *synthesizer)
{
	return synthesizer->batches;
}
