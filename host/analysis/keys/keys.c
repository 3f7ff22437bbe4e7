#include "host/analysis/keys/keys.h"

#include "host/base/text.h"

static const char *pooled(const struct pipeline *pipeline, const char *text)
{
	return text_intern(pipeline->machines->strings, text);
}

static const char *number(const struct pipeline *pipeline, int32_t value)
{
	return value < 0 ? pooled(pipeline, NO_VALUE) : names_format(pipeline->names, "%d", value);
}

static const char *or_no_value(const struct pipeline *pipeline, const char *value)
{
	return value ? value : pooled(pipeline, NO_VALUE);
}

static const char *guest_by_pid(const struct pipeline *pipeline, const struct machine *guest)
{
	return guest && !machine_is_host(guest) ? names_format(pipeline->names, "guest/%d", guest->pid)
						: NULL;
}

static const struct machine *machine_of(const struct pipeline *pipeline, const struct attributed *sample)
{
	return sample->location == NO_LOCATION
		       ? pipeline_vm(pipeline, sample)
		       : locations_at(&pipeline->locations, sample->location).kernel->machine;
}

static const char *machine_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return machine_of(pipeline, sample)->label;
}

static const char *machine_by_pid(const struct pipeline *pipeline, const struct attributed *sample)
{
	return guest_by_pid(pipeline, machine_of(pipeline, sample));
}

static const char *host_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	const char *hostname = pipeline->recording->metadata.hostname;

	return pooled(pipeline, hostname ? hostname : NO_VALUE);
}

static const char *vm_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	const struct machine *vm = pipeline_vm(pipeline, sample);
	return vm ? pipeline_vm_label(pipeline, vm, pipeline_thread(pipeline, sample))
		  : pooled(pipeline, NO_VALUE);
}

static const char *vm_by_pid(const struct pipeline *pipeline, const struct attributed *sample)
{
	return guest_by_pid(pipeline, pipeline_vm(pipeline, sample));
}

static const char *mode_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return mode_name(names_frame(pipeline->names, sample->location)->mode);
}

static const char *pid_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return number(pipeline, pipeline_thread(pipeline, sample)->process->pid);
}

static const char *tid_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return number(pipeline, pipeline_thread(pipeline, sample)->tid);
}

static const char *comm_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return pipeline_comm(pipeline, sample);
}

static const char *vcpu_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	int32_t own = sample->cause && sample->cause != SOME_CAUSE
			      ? causes_at(&pipeline->exits->context.causes, sample->cause).vcpu
			      : NO_VCPU;

	return number(pipeline, own != NO_VCPU ? own : pipeline_thread(pipeline, sample)->vcpu);
}

static const char *cpu_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return number(pipeline, (int32_t)sample->cpu);
}

static const char *event_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return pooled(pipeline, pipeline_event(pipeline, sample->event)->name);
}

static const char *guest_pid_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	const struct guest_task *task = pipeline_task(pipeline, sample);
	return number(pipeline, task ? task->pid : -1);
}

static const char *guest_comm_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return or_no_value(pipeline, pipeline_guest_comm(pipeline, sample));
}

static const struct guest_task *task_or_none(const struct pipeline *pipeline, const struct attributed *sample)
{
	static const struct guest_task none;
	const struct guest_task *task = pipeline_task(pipeline, sample);

	return task ? task : &none;
}

static const char *guest_exe_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return or_no_value(pipeline, task_or_none(pipeline, sample)->exe);
}

static const char *guest_exe_name(const struct pipeline *pipeline, const struct attributed *sample)
{
	const char *exe = task_or_none(pipeline, sample)->exe;

	return exe && strrchr(exe, '/') ? strrchr(exe, '/') + 1 : NULL;
}

static const char *guest_cgroup_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return or_no_value(pipeline, task_or_none(pipeline, sample)->cgroup);
}

static const char *guest_cgroup_name(const struct pipeline *pipeline, const struct attributed *sample)
{
	const char *cgroup = task_or_none(pipeline, sample)->cgroup;

	return cgroup && strrchr(cgroup, '/') ? strrchr(cgroup, '/') + 1 : NULL;
}

static const char *guest_container_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return or_no_value(pipeline, task_or_none(pipeline, sample)->container);
}

/* As docker ps shows it. */
static const char *guest_container_short(const struct pipeline *pipeline, const struct attributed *sample)
{
	const char *id = task_or_none(pipeline, sample)->container;

	return id ? names_format(pipeline->names, "%.12s", id) : NULL;
}

static const char *task_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	const char *comm =
		machine_is_host(machine_of(pipeline, sample)) ? NULL : pipeline_guest_comm(pipeline, sample);
	return comm ? comm : comm_value(pipeline, sample);
}

static const char *dso_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return names_frame(pipeline->names, sample->location)->dso;
}

static const char *dso_path(const struct pipeline *pipeline, const struct attributed *sample)
{
	return names_frame(pipeline->names, sample->location)->path;
}

static const char *symbol_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return names_symbol(pipeline->names, sample->location);
}

static const char *enclosing_symbol(const struct pipeline *pipeline, const struct attributed *sample)
{
	return names_frame(pipeline->names, sample->location)->inlined_into;
}

static const char *srcline_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	return names_source_line(pipeline->names, sample->location);
}

/* Locks call helpers that lie outside their section,
 * so the search starts at the innermost frame inside it. */
static const char *lock_caller_value(const struct pipeline *pipeline, const struct attributed *sample)
{
	bool in_lock = names_frame(pipeline->names, sample->location)->is_lock;

	for (uint32_t stack = sample->callers; stack != NO_STACK;
	     stack = stacks_caller(&pipeline->stacks, stack)) {
		uint32_t location = stacks_location(&pipeline->stacks, stack);
		const struct frame *frame = names_frame(pipeline->names, location);
		if (in_lock && !frame->is_lock)
			return names_symbol(pipeline->names, location);
		if (frame->machine != machine_of(pipeline, sample))
			break;
		in_lock |= frame->is_lock;
	}
	return pooled(pipeline, in_lock ? "[unknown]" : NO_VALUE);
}

const struct key all_keys[] = {
	{ "machine", "Machine", "whose code ran: host, a VM's name, or guest/PID", .of_thread = true,
	  .value = machine_value, .other_value = machine_by_pid },
	{ "host", "Host", "the host that it was recorded on", .of_thread = true, .value = host_value },
	{ "vm", "VM", "the VM that the time was for, in its guest or in the host", .of_thread = true,
	  .value = vm_value, .other_value = vm_by_pid },
	{ "mode", "Mode", "host-kernel, host-user, guest-kernel or guest-user", .value = mode_value },
	{ "pid", "PID", "the host's process", .numeric = true, .of_thread = true, .value = pid_value },
	{ "tid", "TID", "the host's thread", .numeric = true, .of_thread = true, .value = tid_value },
	{ "comm", "Thread", "the name of the host's thread", .of_thread = true, .value = comm_value },
	{ "vcpu", "vCPU", "the vCPU's index", .numeric = true, .of_thread = true, .value = vcpu_value },
	{ "cpu", "CPU", "the host's CPU", .numeric = true, .value = cpu_value },
	{ "event", "Event", "the event's name", .value = event_value },
	{ "guest-pid", "Guest PID", "the process inside the guest", .numeric = true,
	  .value = guest_pid_value },
	{ "guest-comm", "Guest task", "the name of the thread inside the guest", .value = guest_comm_value },
	{ "guest-exe", "Guest program", "the program that the guest's process runs", .value = guest_exe_value,
	  .other_value = guest_exe_name },
	{ "guest-cgroup", "Guest cgroup", "its cgroup, and so its service", .value = guest_cgroup_value,
	  .other_value = guest_cgroup_name },
	{ "guest-container", "Container", "the id of its container", .value = guest_container_value,
	  .other_value = guest_container_short },
	{ "task", "Task", "guest-comm for a guest's code, comm for the host's", .value = task_value },
	{ "dso", "File", "the file or [module]", .value = dso_value, .other_value = dso_path },
	{ "symbol", "Function", "the function, or its address", .perf_name = "sym", .value = symbol_value,
	  .other_value = enclosing_symbol },
	{ "srcline", "Line", "file:line, from DWARF", .of_line = true, .value = srcline_value },
	{ "lock-caller", "Lock caller", "what called a kernel's locks or scheduler", .of_stack = true,
	  .value = lock_caller_value },
	{ 0 },
};

static const struct key *find_among(const struct key *keys, const char *name)
{
	for (const struct key *key = keys; key->name; key++) {
		if (g_str_equal(name, key->name) || !g_strcmp0(name, key->perf_name))
			return key;
	}
	return NULL;
}

const struct key *key_find(const char *name)
{
	const struct key *key = find_among(all_keys, name);

	key = key ? key : find_among(exit_keys, name);
	return key ? key : find_among(detail_keys, name);
}

bool key_list_has(const struct key_list *keys, const struct key *key)
{
	for (size_t i = 0; i < keys->count; i++) {
		if (keys->at[i] == key)
			return true;
	}
	return false;
}

void key_list_add(struct key_list *keys, const struct key *key)
{
	if (!key_list_has(keys, key))
		keys->at[keys->count++] = key;
}

bool key_list_needs_stacks(const struct key_list *keys)
{
	bool any = false;

	for (size_t i = 0; i < keys->count; i++)
		any |= keys->at[i]->of_stack;
	return any;
}

bool key_list_needs_lines(const struct key_list *keys)
{
	bool any = false;

	for (size_t i = 0; i < keys->count; i++)
		any |= keys->at[i]->of_line;
	return any;
}

unsigned key_list_details(const struct key_list *keys)
{
	unsigned details = 0;

	for (size_t i = 0; i < keys->count; i++)
		details |= keys->at[i]->details;
	return details;
}

int key_values_compare(const struct key_list *keys, const char *const *left, const char *const *right)
{
	for (size_t i = 0; i < keys->count; i++) {
		if (left[i] != right[i])
			return (keys->at[i]->numeric ? strverscmp : strcmp)(left[i], right[i]);
	}
	return 0;
}
