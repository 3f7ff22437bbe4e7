#include "host/record/synthesis/synthesizer.h"

#include "host/machine/machine_notes.h"
#include "host/record/kernel_maps.h"
#include "host/record/synthesis/synthesize.h"
#include "host/record/synthesis/synthesize_host.h"
#include "host/symbols/kernel/kernel_files.h"
#include "host/system/display_names.h"
#include "host/system/hypervisors.h"
#include "host/system/procfs.h"

#include <pthread.h>

enum {
	MAX_QUICK_JOBS = 4096,
	BATCH_SIZE = 1 << 20,
};

/* While it is busy only its job touches it. */
struct host_kernel {
	int busy; /* Atomic. */
	char *modules; /* As they were last listed, or NULL. */
	char *problem; /* The last that was told. */
	uint64_t time_ns; /* From when the next finding holds. */
};

struct job {
	void (*run)(struct synthesizer *synthesizer, const struct job *job);
	int32_t pid, tid;
	uint64_t time_ns;
};

struct synthesizer {
	const struct event *event;
	struct synthesizer_sources sources;
	GThreadPool *quick, *slow; /* Reading kallsyms must not hold up the names of threads and VMs. */
	int open_jobs, open_descriptions; /* Atomic. */
	struct batches *batches;
	GArray *pids; /* Those to describe at the start, or NULL for all. */
	struct host_kernel host;
	GMutex lock; /* Over the next two. */
	GHashTable *vm_names; /* By pid. */
	GByteArray *guest_build_ids;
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

static void deliver_maps(struct synthesizer *synthesizer, int32_t pid, const struct kernel_symbols *kernel)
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
}

static void deliver_kernel(struct synthesizer *synthesizer, int32_t pid, uint64_t time_ns,
			   const struct kernel_symbols *kernel)
{
	deliver_maps(synthesizer, pid, kernel);
	batches_add_kernel(synthesizer->batches, pid, time_ns, kernel);
}

void synthesizer_add_guest_kernel(struct synthesizer *synthesizer, const struct kernel_symbols *outline,
				  const GPtrArray *notes)
{
	const struct note *kernel = notes->pdata[notes->len - 1];

	if (outline->text.size || outline->modules->len)
		deliver_maps(synthesizer, kernel->pid, outline);
	batches_add_kernel_notes(synthesizer->batches, notes);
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

static void synthesize_host_kernel(struct synthesizer *synthesizer, const struct job *job)
{
	const struct synthesizer_sources *sources = &synthesizer->sources;
	struct host_kernel *host = &synthesizer->host;
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = NULL;
	g_autofree char *before = host->modules;

	host->modules = list_host_modules(sources->host_root);
	SCOPED(error_release)
	struct error *err =
		g_strcmp0(before, host->modules)
			? kernel_files_read_running(sources->host_root, sources->warnings, &kernel)
			: NULL;
	if (err && g_strcmp0(error_message(err), host->problem)) {
		g_free(host->problem);
		host->problem = g_strdup(error_message(err));
		warnings_add(sources->warnings, "the host's kernel will have no names: %s", host->problem);
	}
	if (kernel)
		deliver_kernel(synthesizer, HOST_PID, host->time_ns, kernel);
	/* The next change, whenever it is found, came after this look. */
	if (!err)
		host->time_ns = job->time_ns + 1;
	g_atomic_int_set(&host->busy, false);
}

static void synthesize_vm(struct synthesizer *synthesizer, const struct job *job)
{
	SCOPED(vm_identity_deinit) struct vm_identity identity = hypervisor_identify(job->pid);
	g_autofree char *display_name = display_name_find(job->pid, identity.name);
	struct vm_names names = { identity.name, identity.uuid ? identity.uuid : identity.firmware_uuid,
				  identity.id, display_name };
	LOCK_SCOPE(&synthesizer->lock);
	const char *earlier = g_hash_table_lookup(synthesizer->vm_names, GINT_TO_POINTER(job->pid));

	batches_add_note(synthesizer->batches, machine_note_vm(job->pid, job->time_ns, &names));
	if (identity.name)
		g_hash_table_insert(synthesizer->vm_names, GINT_TO_POINTER(job->pid),
				    earlier ? g_strconcat(earlier, " and ", identity.name, NULL)
					    : TAKE(identity.name));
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

struct synthesizer *synthesizer_create(const struct event *event, const struct synthesizer_sources *sources)
{
	struct synthesizer *synthesizer = g_new(struct synthesizer, 1);
	GByteArray *placeholder = g_byte_array_new();

	*synthesizer = (struct synthesizer){
		.event = event,
		.sources = *sources,
		.quick = g_thread_pool_new(run_job, synthesizer, 2, FALSE, NULL),
		.slow = g_thread_pool_new(run_job, synthesizer, 1, FALSE, NULL),
		.batches = batches_create(event->attr.sample_type & PERF_SAMPLE_ADDR),
		.host.busy = true,
		.vm_names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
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
	g_free(synthesizer->host.modules);
	g_free(synthesizer->host.problem);
	g_hash_table_unref(synthesizer->vm_names);
	g_byte_array_unref(synthesizer->guest_build_ids);
	g_mutex_clear(&synthesizer->lock);
	g_free(synthesizer);
	return true;
}

void synthesizer_start(struct synthesizer *synthesizer, GArray *pids)
{
	synthesizer->pids = pids ? g_array_ref(pids) : NULL;
	submit(synthesizer, synthesizer->quick, (struct job){ .run = synthesize_processes });
}

void synthesizer_read_kernels(struct synthesizer *synthesizer, uint64_t time_ns)
{
	submit(synthesizer, synthesizer->slow, (struct job){ synthesize_given_kernels, .time_ns = time_ns });
	synthesizer->host.time_ns = time_ns;
	if (!synthesizer->sources.host_kernel)
		submit(synthesizer, synthesizer->slow,
		       (struct job){ synthesize_host_kernel, .time_ns = time_ns });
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
	struct guest_source *guests = synthesizer->sources.guests;

	submit(synthesizer, synthesizer->quick, (struct job){ synthesize_vm, pid, .time_ns = time_ns });
	guests->methods->add_vm(guests, pid, time_ns);
	synthesizer_add_process(synthesizer, pid);
}

void synthesizer_add_vcpu(struct synthesizer *synthesizer, int32_t pid, int32_t tid, uint64_t time_ns)
{
	if (g_thread_pool_unprocessed(synthesizer->quick) < MAX_QUICK_JOBS)
		submit(synthesizer, synthesizer->quick, (struct job){ synthesize_vcpu, pid, tid, time_ns });
}

void synthesizer_refresh(struct synthesizer *synthesizer, uint64_t time_ns)
{
	if (g_atomic_int_compare_and_exchange(&synthesizer->host.busy, false, true))
		submit(synthesizer, synthesizer->slow,
		       (struct job){ synthesize_host_kernel, .time_ns = time_ns });
}

bool synthesizer_is_idle(struct synthesizer *synthesizer)
{
	return !g_atomic_int_get(&synthesizer->open_jobs);
}

char *synthesizer_vm_name(struct synthesizer *synthesizer, int32_t pid)
{
	LOCK_SCOPE(&synthesizer->lock);

	return g_strdup(g_hash_table_lookup(synthesizer->vm_names, GINT_TO_POINTER(pid)));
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
