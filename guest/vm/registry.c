#include "guest/vm/registry.h"

#include "guest/host/host_pythons.h"
#include "guest/vm/disk_order.h"
#include "guest/vm/disk_watch.h"
#include "host/base/clock.h"
#include "host/exits/exit_counts.h"
#include "host/perfdata/guest_waits.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>

#define CHECK_INTERVAL_NS (SECOND_NS / 4)
#define POLL_INTERVAL_NS SECOND_NS

enum {
	MOST_PROCESSES = 1 << 12,
	MAX_EARLY_SIZE = 16 << 20,
};

struct vm_registry {
	struct guest_source source;
	struct vm_shared shared;
	struct bpf_sampler *bpf; /* Or NULL. */
	struct host_pythons *pythons; /* Or NULL. */
	struct disk_watch *disks; /* Or NULL. */
	struct kvm_slots *slots; /* Or NULL, and then the next may say why. */
	struct error *no_slots, *no_tracepoints;
	bool takes_captures, has_stopped, is_ending, is_giving_up;
	bool is_stuck; /* A VM's thread has not ended. */

	GPtrArray *vms; /* All whose workers have not ended. */
	GHashTable *running; /* Those that take samples, by pid. */
	GHashTable *exited; /* The running ones whose hypervisors were gone at the last poll. */
	GHashTable *processes; /* The struct hypervisor_files of processes that have no VM yet, by pid. */
	GByteArray *early; /* Captures whose VM was not known. Its first sample may be in the next drain. */
	uint64_t next_check_ns, next_poll_ns;
	uint64_t hurry_ns; /* When workers stop yielding. 0 before the first VM. */
};

static struct vm_registry *registry_of(struct guest_source *source)
{
	return (struct vm_registry *)source;
}

struct vm *vm_registry_find(const struct vm_registry *registry, int32_t pid)
{
	return g_hash_table_lookup(registry->running, GINT_TO_POINTER(pid));
}

static struct error *attach(struct guest_source *source, const struct event *event, int fd, uint32_t cpu)
{
	struct vm_registry *registry = registry_of(source);

	if (event_has_waits(event))
		registry->shared.waits_event = event;
	if (!registry->bpf)
		return NULL;
	if (event->is_counted || (event->is_auxiliary && g_str_equal(event->name, EXIT_COUNTS_EVENT)))
		return bpf_sampler_attach_counter(registry->bpf, event, fd, cpu);
	if (!event->is_auxiliary)
		return event->attr.type == PERF_TYPE_TRACEPOINT ? NULL
								: bpf_sampler_attach(registry->bpf, fd);
	if (g_str_equal(event->name, EXIT_STACK_EVENT))
		registry->shared.exit_stack_event = event;
	return NULL;
}

static void plan_counting(struct guest_source *source, const struct event_list *events,
			  const struct traces *traces)
{
	bpf_sampler_plan_counting(registry_of(source)->bpf, events, traces);
}

static void hurry_workers(struct vm_registry *registry)
{
	for (size_t i = 0; registry->shared.workers_yield && i < registry->vms->len; i++)
		vm_hurry(registry->vms->pdata[i]);
	registry->shared.workers_yield = false;
}

static void set_running(struct guest_source *source, bool running)
{
	struct vm_registry *registry = registry_of(source);

	hurry_workers(registry);
	registry->has_stopped = !running;
	registry->shared.end_ns = running ? 0 : now_ns();
	source->due_ns = running && registry->shared.options.wants_waits ? now_ns() : 0;
	if (registry->disks)
		disk_watch_set_running(registry->disks, running);
	if (registry->bpf)
		bpf_sampler_set_running(registry->bpf, running);
}

static void thin(struct guest_source *source, uint32_t one_in)
{
	bpf_sampler_thin(registry_of(source)->bpf, one_in);
}

/* It takes no more samples, and goes once its worker has finished. */
static void retire(struct vm_registry *registry, struct vm *vm)
{
	g_hash_table_remove(registry->running, GINT_TO_POINTER(vm_pid(vm)));
	g_hash_table_remove(registry->exited, vm);
	vm_stop_capturing(vm);
	vm_add_input(vm, INPUT_END, NULL, 0);
}

static void add_vm(struct guest_source *source, int32_t pid, uint64_t time_ns)
{
	struct vm_registry *registry = registry_of(source);
	struct vm *earlier = vm_registry_find(registry, pid);
	void *files = NULL;

	if (!registry->hurry_ns)
		registry->hurry_ns = now_ns() + registry->shared.options.idle_ns;
	if (earlier)
		retire(registry, earlier);
	g_hash_table_steal_extended(registry->processes, GINT_TO_POINTER(pid), NULL, &files);
	struct vm *vm =
		vm_create(&registry->shared, pid, time_ns, files ? files : hypervisor_files_create(pid));
	g_ptr_array_add(registry->vms, vm);
	g_hash_table_insert(registry->running, GINT_TO_POINTER(pid), vm);
	if (registry->disks)
		disk_watch_add(registry->disks, pid, vm_identity(vm));
	if (registry->is_ending)
		vm_add_input(vm, INPUT_END, NULL, 0);
}

static struct hypervisor_files *files_of(struct vm_registry *registry, int32_t pid)
{
	if (!g_hash_table_contains(registry->processes, GINT_TO_POINTER(pid)))
		g_hash_table_insert(registry->processes, GINT_TO_POINTER(pid), hypervisor_files_create(pid));
	return g_hash_table_lookup(registry->processes, GINT_TO_POINTER(pid));
}

static void forget_if_many(struct vm_registry *registry)
{
	if (g_hash_table_size(registry->processes) >= MOST_PROCESSES)
		g_hash_table_remove_all(registry->processes);
}

/* A process with a VM may exec and make another, so its maps are kept for that too. */
static void add_map(struct guest_source *source, const struct map_record *map)
{
	struct vm_registry *registry = registry_of(source);
	struct vm *vm = vm_registry_find(registry, map->pid);

	if (!registry->takes_captures)
		return;
	if (vm)
		hypervisor_files_add(vm_hypervisor_files(vm), map);
	forget_if_many(registry);
	hypervisor_files_add(files_of(registry, map->pid), map);
}

static void add_fork(struct guest_source *source, int32_t parent_pid, int32_t pid)
{
	struct vm_registry *registry = registry_of(source);
	struct vm *parent = vm_registry_find(registry, parent_pid), *vm = vm_registry_find(registry, pid);

	if (!registry->takes_captures)
		return;
	forget_if_many(registry);
	hypervisor_files_inherit(vm ? vm_hypervisor_files(vm) : files_of(registry, pid),
				 parent ? vm_hypervisor_files(parent) : files_of(registry, parent_pid));
}

static void add_loss(struct guest_source *source, uint32_t cpu)
{
	for (size_t i = 0; i < registry_of(source)->vms->len; i++)
		vm_add_loss(registry_of(source)->vms->pdata[i], cpu);
}

static struct sample_mark take_mark(struct guest_source *source, const struct record *sample)
{
	return source->marks_nested ? sample_marks_take(bpf_sampler_marks(registry_of(source)->bpf), sample)
				    : (struct sample_mark){ 0 };
}

static bool add_sample(struct guest_source *source, const struct record *sample, bool nested,
		       const uint8_t *bytes)
{
	struct vm *vm = vm_registry_find(registry_of(source), sample->pid);

	return vm && vm_add_sample(vm, sample, nested, source->gives_stacks ? bytes : NULL);
}

static void add_host_record(struct guest_source *source, const struct record *record)
{
	struct vm_registry *registry = registry_of(source);

	if (registry->pythons && !vm_registry_find(registry, record->pid))
		host_pythons_add_record(registry->pythons, record);
}

static void on_capture(void *context, const struct capture *capture)
{
	struct vm_registry *registry = context;
	struct vm *vm = vm_registry_find(registry, (int32_t)capture->pid);

	if (capture->flags & CAPTURE_OF_HOST)
		host_pythons_add_capture(registry->pythons, capture);
	else if (vm)
		vm_add_capture(vm, capture);
	else if (registry->early->len < MAX_EARLY_SIZE)
		message_put(registry->early, INPUT_CAPTURE, 0, capture, sizeof(*capture) + capture->size,
			    NULL, 0);
}

static void count_exits(void *registry, int32_t pid, enum drop_cause cause, uint64_t count)
{
	drop_tally_add(((struct vm_registry *)registry)->shared.drops, (struct drop){ pid, cause, count });
}

/* Only the recorded command's processes have had their maps told. */
static void pass_early(struct vm_registry *registry, const struct guest_sink *sink)
{
	struct cursor early = cursor_make(registry->early->data, registry->early->len, false);

	for (struct message message; message_next(&early, &message);) {
		const struct capture *capture = (const void *)message.payload.data;
		int32_t pid = (int32_t)capture->pid;
		if (!vm_registry_find(registry, pid) && sink->add_vm &&
		    g_hash_table_contains(registry->processes, GINT_TO_POINTER(pid)))
			sink->add_vm(sink->context, pid, capture->time_ns - 1);
		struct vm *vm = vm_registry_find(registry, pid);
		if (vm)
			vm_add_capture(vm, capture);
	}
	g_byte_array_set_size(registry->early, 0);
}

static void drain_captures(struct vm_registry *registry, bool takes_held, const struct guest_sink *sink)
{
	pass_early(registry, sink);
	epoll_wait(registry->source.fd, &(struct epoll_event){ 0 }, 1, 0);
	bpf_sampler_drain(registry->bpf);
	if (takes_held)
		bpf_sampler_take_held(registry->bpf, registry->has_stopped, count_exits);
	if (registry->has_stopped)
		pass_early(registry, sink);
}

/*
 * A VM is retired at the poll after the one that finds its hypervisor gone, when its last samples have
 * come.
 */
static void poll_vms(struct vm_registry *registry)
{
	for (size_t i = 0; i < registry->vms->len; i++) {
		struct vm *vm = registry->vms->pdata[i];
		if (vm_state(vm).has_ended)
			continue;
		if (g_hash_table_contains(registry->exited, vm))
			retire(registry, vm);
		else if (kill(vm_pid(vm), 0) && errno == ESRCH)
			g_hash_table_add(registry->exited, vm);
		else
			vm_add_input(vm, INPUT_POLL, NULL, 0);
	}
}

/* The moment within each slot is random, so that work with a period of its own is not always met in one
 * phase. */
static void ask_for_waits(struct vm_registry *registry, uint64_t now)
{
	registry->source.due_ns = now - now % WAIT_SLOT_NS + WAIT_SLOT_NS +
				  (uint64_t)g_random_int_range(0, WAIT_SLOT_NS * 9 / 10);
	for (size_t i = 0; i < registry->vms->len; i++) {
		if (!vm_state(registry->vms->pdata[i]).has_ended)
			vm_add_input(registry->vms->pdata[i], INPUT_WAITS, NULL, 0);
	}
}

static void lend_disks(struct vm_registry *registry)
{
	size_t count = registry->vms->len;
	g_autofree struct vm_state *states = g_new(struct vm_state, count);

	for (size_t i = 0; i < count; i++)
		states[i] = vm_state(registry->vms->pdata[i]);
	size_t next = disk_order_next(states, count, registry->is_ending);
	if (next < count)
		vm_lend_disks(registry->vms->pdata[next]);
}

static void free_finished(struct vm_registry *registry)
{
	for (guint i = registry->vms->len; i--;) {
		struct vm *vm = registry->vms->pdata[i];
		struct vm_state state = vm_state(vm);
		if (vm_registry_find(registry, vm_pid(vm)) != vm && state.is_idle && !state.waiting_stacks &&
		    vm_try_destroy(vm))
			g_ptr_array_remove_index(registry->vms, i);
	}
}

static void begin_ending(struct vm_registry *registry)
{
	registry->is_ending = true;
	for (size_t i = 0; i < registry->vms->len; i++) {
		struct vm *vm = registry->vms->pdata[i];
		if (!vm_state(vm).has_ended)
			vm_add_input(vm, INPUT_END, NULL, 0);
	}
}

static uint64_t collect(struct guest_source *source, const struct guest_sink *sink)
{
	struct vm_registry *registry = registry_of(source);
	uint64_t now = now_ns(), oldest_ns = UINT64_MAX;
	bool checks = now >= registry->next_check_ns, ends = registry->has_stopped && !registry->is_ending;

	if (registry->takes_captures && !registry->is_ending)
		drain_captures(registry, checks || ends, sink);
	if (registry->hurry_ns && now >= registry->hurry_ns)
		hurry_workers(registry);
	if (ends)
		begin_ending(registry);
	if (source->due_ns && now >= source->due_ns)
		ask_for_waits(registry, now);
	if (now >= registry->next_poll_ns) {
		registry->next_poll_ns = now + POLL_INTERVAL_NS;
		poll_vms(registry);
	}
	for (size_t i = 0; i < registry->vms->len; i++) {
		struct vm *vm = registry->vms->pdata[i];
		uint64_t taken_ns = vm_collect(vm, sink);
		oldest_ns = MIN(oldest_ns, taken_ns);
		if (checks)
			vm_check_worker(vm, sink);
		if (registry->is_giving_up && (!vm_state(vm).is_idle || vm_state(vm).waiting_stacks))
			vm_give_up(vm, "was not waited for", sink);
	}
	registry->next_check_ns = checks ? now + CHECK_INTERVAL_NS : registry->next_check_ns;
	if (registry->pythons)
		host_pythons_collect(registry->pythons, sink);
	if (registry->disks)
		disk_watch_collect(registry->disks, sink);
	lend_disks(registry);
	free_finished(registry);
	return oldest_ns;
}

static bool is_ready(struct guest_source *source)
{
	struct vm_registry *registry = registry_of(source);

	for (size_t i = 0; i < registry->vms->len; i++) {
		struct vm *vm = registry->vms->pdata[i];
		struct vm_state state = vm_state(vm);
		if (registry->has_stopped ? !state.has_ended || !state.is_idle || state.waiting_stacks
					  : !state.has_looked)
			return false;
	}
	if (registry->has_stopped && registry->disks && !disk_watch_is_done(registry->disks))
		return false;
	return !registry->has_stopped || !registry->pythons ||
	       (registry->is_ending && host_pythons_are_done(registry->pythons));
}

static void give_up(struct guest_source *source)
{
	struct vm_registry *registry = registry_of(source);
	const struct guest_disks *disks = &registry->shared.options.sources->disks;
	bool awaits_disks = false;

	for (size_t i = 0; i < registry->vms->len; i++)
		awaits_disks |= vm_state(registry->vms->pdata[i]).waiting_stacks > 0;
	registry->is_giving_up |= !(awaits_disks && disks->give_up && disks->give_up(disks->context));
}

static void close_all(struct guest_source *source)
{
	struct vm_registry *registry = registry_of(source);

	registry->is_stuck |= !vms_destroy((struct vm **)registry->vms->pdata, registry->vms->len);
	g_ptr_array_set_size(registry->vms, 0);
	g_hash_table_remove_all(registry->running);
	g_clear_pointer(&registry->pythons, host_pythons_destroy);
	g_clear_pointer(&registry->disks, disk_watch_destroy);
	registry->shared.bpf = NULL;
	g_clear_pointer(&registry->bpf, bpf_sampler_destroy);
}

struct vm_registry *vm_registry_create(const struct vm_options *options, struct drop_tally *drops)
{
	static const struct guest_source_methods methods = {
		attach,	   plan_counting, set_running,	   thin,    add_vm,   add_map, add_fork, add_loss,
		take_mark, add_sample,	  add_host_record, collect, is_ready, give_up, close_all
	};
	struct vm_registry *registry = g_new(struct vm_registry, 1);

	*registry = (struct vm_registry){
		.source = { &methods, .fd = -1 },
		.shared = { *options, .drops = drops, .workers_yield = options->idle_ns },
		.disks = options->wants_disk_counters ? disk_watch_create(options->libvirt_uri) : NULL,
		.vms = g_ptr_array_new(),
		.running = g_hash_table_new(NULL, NULL),
		.exited = g_hash_table_new(NULL, NULL),
		.processes =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)hypervisor_files_destroy),
		.early = g_byte_array_new(),
		.next_poll_ns = now_ns() + POLL_INTERVAL_NS,
	};
	return registry;
}

/* The ring is seldom empty, so only the BPF program's own wake-ups may count: the watch is edge-triggered. */
struct error *vm_registry_load_bpf(struct vm_registry *registry, const struct sampler_settings *settings)
{
	TRY(bpf_sampler_create(settings, on_capture, registry, &registry->bpf));
	registry->source.marks_nested = true;
	registry->no_tracepoints = bpf_sampler_attach_to_kvm(registry->bpf);
	registry->source.counts_exits = settings->counted_ns && !registry->no_tracepoints;
	if (settings->only_marks && !settings->at_runs)
		return NULL;
	registry->takes_captures = true;
	registry->source.gives_stacks = registry->shared.options.wants_stacks = !settings->only_marks;
	registry->shared.bpf = settings->only_marks ? NULL : registry->bpf;
	if (registry->shared.bpf && !registry->shared.options.is_live)
		registry->pythons = host_pythons_create(&registry->shared);
	registry->source.no_events =
		registry->no_tracepoints ? error_message(registry->no_tracepoints) : NULL;
	registry->source.fd = epoll_create1(EPOLL_CLOEXEC);
	epoll_ctl(registry->source.fd, EPOLL_CTL_ADD, bpf_sampler_fd(registry->bpf),
		  &(struct epoll_event){ EPOLLIN | EPOLLET });
	return NULL;
}

void vm_registry_open_slots(struct vm_registry *registry, const struct error *no_sampler)
{
	registry->no_slots = no_sampler ? error_new("%s", error_message(no_sampler))
					: bpf_sampler_open_slots(registry->bpf, &registry->slots);
	registry->shared.options.kvm =
		(struct slot_access){ registry->slots,
				      registry->no_slots ? error_message(registry->no_slots) : NULL };
}

bool vm_registry_destroy(struct vm_registry *registry)
{
	close_all(&registry->source);
	if (registry->is_stuck)
		return false;
	kvm_slots_release(&registry->slots);
	error_destroy(registry->no_slots);
	error_destroy(registry->no_tracepoints);
	g_ptr_array_unref(registry->vms);
	g_hash_table_unref(registry->running);
	g_hash_table_unref(registry->exited);
	g_hash_table_unref(registry->processes);
	g_byte_array_unref(registry->early);
	fd_release(&registry->source.fd);
	g_free(registry);
	return true;
}

struct guest_source *vm_registry_source(struct vm_registry *registry)
{
	return &registry->source;
}

struct sp_comparison vm_registry_comparison(const struct vm_registry *registry)
{
	return registry->shared.comparison;
}
