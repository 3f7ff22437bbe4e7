#include "host/machine/machines.h"

#include "host/base/text.h"
#include "host/machine/kvm_threads.h"

enum {
	MAX_VCPUS = 4096
};

static int compare_machines(const void *left, const void *right)
{
	const struct machine *a = left, *b = right;

	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

static void kernel_destroy(void *pointer)
{
	addr_space_clear(&((struct kernel *)pointer)->modules);
	addr_space_clear(&((struct kernel *)pointer)->ksymbols);
	g_free(pointer);
}

static void machine_destroy(void *pointer)
{
	struct machine *machine = pointer;

	threads_deinit(&machine->threads);
	addr_space_clear(&machine->elf_code);
	g_hash_table_unref(machine->vcpus);
	text_pokes_deinit(&machine->text_pokes);
	saved_text_deinit(&machine->saved_text);
	g_clear_pointer(&machine->devices, g_array_unref);
	g_clear_pointer(&machine->disk_notes, g_ptr_array_unref);
	g_free(machine);
}

static struct kernel *kernel_create(struct machines *machines, const struct kernel *model)
{
	struct kernel *kernel = g_memdup2(model, sizeof(*model));

	kernel->id = machines->kernels->len;
	kernel->sampled = false;
	kernel->modules = addr_space_copy(&model->modules);
	kernel->ksymbols = addr_space_copy(&model->ksymbols);
	g_ptr_array_add(machines->kernels, kernel);
	kernel->machine->kernel = kernel;
	return kernel;
}

static struct machine *machine_create(struct machines *machines, int32_t pid)
{
	struct machine *machine = g_new0(struct machine, 1);

	machine->id = machines->all->len;
	machine->pid = pid;
	machine->first_sample_ns = UINT64_MAX;
	threads_init(&machine->threads, machines->strings);
	machine->threads.keeps_maps = machines->options.keep_maps;
	machine->vcpus = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	kernel_create(machines, &(struct kernel){ .machine = machine, .ksymbols_start = UINT64_MAX });
	g_ptr_array_add(machines->all, machine);
	g_tree_insert(machines->by_pid, machine, machine);
	return machine;
}

struct machines *machines_create(const struct metadata *metadata, const struct machines_options *options)
{
	struct machines *machines = g_new(struct machines, 1);

	*machines = (struct machines){
		.metadata = metadata,
		.options = *options,
		.cgroups = g_hash_table_new(NULL, NULL),
		.by_pid = g_tree_new(compare_machines),
		.all = g_ptr_array_new_with_free_func(machine_destroy),
		.kernels = g_ptr_array_new_with_free_func(kernel_destroy),
		.strings = options->strings ? options->strings : g_string_chunk_new(1 << 16),
		.symbol_tables = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)symtab_destroy),
		.recorded_kernels = g_ptr_array_new_with_free_func((GDestroyNotify)kernel_symbols_destroy),
	};
	dsos_init(&machines->dsos);
	guest_tasks_init(&machines->guest_tasks, machines->strings);
	machines->host = machine_create(machines, HOST_PID);
	machines->default_guest = machine_create(machines, DEFAULT_GUEST_PID);
	return machines;
}

void machines_destroy(struct machines *machines)
{
	g_tree_unref(machines->by_pid);
	g_hash_table_unref(machines->cgroups);
	g_ptr_array_unref(machines->all);
	g_ptr_array_unref(machines->kernels);
	dsos_deinit(&machines->dsos);
	guest_tasks_deinit(&machines->guest_tasks);
	if (!machines->options.strings)
		g_string_chunk_free(machines->strings);
	g_hash_table_unref(machines->symbol_tables);
	g_ptr_array_unref(machines->recorded_kernels);
	g_free(machines);
}

struct machine *machines_guest_of(struct machines *machines, struct process *hypervisor)
{
	if (hypervisor->pid <= 0)
		return machines->default_guest;
	if (!hypervisor->guest)
		hypervisor->guest = machine_create(machines, hypervisor->pid);
	hypervisor->guest->hypervisor = hypervisor;
	return hypervisor->guest;
}

struct machine *machines_get(struct machines *machines, int32_t pid)
{
	if (pid == HOST_PID)
		return machines->host;
	return machines_guest_of(machines, threads_process(&machines->host->threads, pid));
}

struct guest_cpu *machine_vcpu(struct machine *guest, int32_t index)
{
	if (index < 0 || index >= MAX_VCPUS)
		return NULL;
	struct guest_cpu *vcpu = g_hash_table_lookup(guest->vcpus, GINT_TO_POINTER(index));
	if (!vcpu) {
		vcpu = g_new0(struct guest_cpu, 1);
		g_hash_table_insert(guest->vcpus, GINT_TO_POINTER(index), vcpu);
	}
	return vcpu;
}

void machines_set_vcpu(struct machines *machines, struct thread *thread, int32_t index)
{
	struct guest_cpu *vcpu = machine_vcpu(machines_guest_of(machines, thread->process), index);

	thread->vcpu = index;
	if (vcpu)
		vcpu->host_tid = thread->tid;
}

/* The index in a thread's name, which users know, is preferred to KVM's id, which is the APIC id on x86. */
struct thread *machines_run_vcpu(struct machines *machines, struct thread *thread, uint32_t vm_number,
				 int32_t id)
{
	vm_number = vm_number ? vm_number : thread->vm_number;
	if (thread->has_run && thread->vm_number == vm_number && thread->vcpu_id == id)
		return thread;
	if (thread->has_run && (thread->vcpu_id != id || thread->vm_number))
		thread = threads_switch_vcpu(&machines->host->threads, thread, vm_number, id);
	thread->has_run = true;
	thread->vm_number = vm_number;
	thread->vcpu_id = id;
	if (comm_vcpu_index(thread->comm) == NO_VCPU)
		machines_set_vcpu(machines, thread, id);
	return thread;
}

struct kernel *machines_change_kernel(struct machines *machines, struct machine *machine)
{
	return machine->kernel->sampled ? kernel_create(machines, machine->kernel) : machine->kernel;
}

static gboolean append_machine(void *key, void *machine, void *array)
{
	g_ptr_array_add(array, machine);
	return FALSE;
}

GPtrArray *machines_in_order(const struct machines *machines)
{
	GPtrArray *ordered = g_ptr_array_new();

	g_tree_foreach(machines->by_pid, append_machine, ordered);
	return ordered;
}

/*
 * A restarted VM keeps its name. A name is ambiguous if two VMs that run at once share it, or if it looks
 * like one of kvmprof's own labels.
 */
static GHashTable *find_ambiguous_names(const struct machines *machines)
{
	GHashTable *ambiguous = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < machines->all->len; i++) {
		struct machine *machine = machines->all->pdata[i];
		char *name = (char *)machine->vm_name;
		if (!name)
			continue;
		const struct machine *other = g_hash_table_lookup(latest, name);
		if (g_str_equal(name, "host") || g_str_equal(name, "-") || g_str_has_prefix(name, "guest/") ||
		    (other && other->first_sample_ns <= machine->last_sample_ns &&
		     machine->first_sample_ns <= other->last_sample_ns))
			g_hash_table_add(ambiguous, name);
		if (!other || machine->last_sample_ns >= other->last_sample_ns)
			g_hash_table_insert(latest, name, machine);
	}
	return ambiguous;
}

void machines_label(struct machines *machines)
{
	g_autoptr(GHashTable) ambiguous = find_ambiguous_names(machines);

	for (size_t i = 0; i < machines->all->len; i++) {
		struct machine *machine = machines->all->pdata[i];
		const char *name = machine_is_host(machine) ? "host" : machine->vm_name;
		bool needs_pid =
			!machine_is_host(machine) && (!name || g_hash_table_contains(ambiguous, name));
		const char *program =
			machine->hypervisor && machine->hypervisor->comm ? machine->hypervisor->comm : "?";
		g_autofree char *longer =
			machines->options.stable_names
				? g_strdup_printf("%s/%s", name ? name : "guest", program)
				: g_strdup_printf("%s/%d", name ? name : "guest", machine->pid);
		machine->label = text_intern(machines->strings, needs_pid ? longer : name);
	}
}
