#include "host/machine/apply.h"

#include "host/base/text.h"
#include "host/machine/injected.h"
#include "host/machine/ksymbols.h"
#include "host/machine/kvm_threads.h"
#include "host/machine/machine_notes.h"

/* The name of a kernel's map, then its anchor: "[guest.kernel.kallsyms.1234]_text". NULL for a module. */
static const char *anchor_in(const char *path)
{
	if (g_str_has_prefix(path, "[kernel.kallsyms") || g_str_has_prefix(path, GUEST_KERNEL_PREFIX))
		return strchr(path, ']') ? strchr(path, ']') + 1 : path + strlen(path);
	return NULL;
}

/* An injected map has the host's name for the kernel, while the build id table may have the guest's. */
static struct build_id mapped_build_id(const struct machines *machines, const struct machine *machine,
				       const struct map_record *map)
{
	g_autofree char *name = g_strndup(map->path, (size_t)(anchor_in(map->path) - map->path));
	g_autofree char *as_guest = g_strdup_printf(GUEST_KERNEL_PREFIX ".%d]", machine->pid);
	struct build_id id = map->build_id.size ? map->build_id
						: metadata_build_id(machines->metadata, machine->pid, name);

	return id.size ? id : metadata_build_id(machines->metadata, machine->pid, as_guest);
}

static void apply_kernel_text(struct machines *machines, struct machine *machine,
			      const struct map_record *map)
{
	const struct kernel *old = machine->kernel;
	bool moved = old->text_end && (old->text_start != map->start || old->anchor_address != map->file_off);
	struct kernel *kernel = moved ? machines_change_kernel(machines, machine) : machine->kernel;
	const char *anchor = anchor_in(map->path);

	if (moved)
		kernel->recorded = NULL;
	kernel->text_start = map->start;
	kernel->text_end = map->size ? range_end(map->start, map->size) : UINT64_MAX;
	kernel->anchor = g_str_equal(anchor, "_text")	 ? "_text"
			 : g_str_equal(anchor, "_stext") ? "_stext"
							 : NULL;
	kernel->anchor_address = map->file_off;
	kernel->build_id = mapped_build_id(machines, machine, map);
}

static void apply_module(struct machines *machines, struct machine *machine, const struct map_record *map)
{
	struct mapping mapping = { map->start, range_end(map->start, map->size), 0,
				   dsos_add(&machines->dsos, machine, map)->id, true };
	const struct mapping *old = addr_space_next(&machine->kernel->modules, mapping.start);

	if (old && old->start == mapping.start && old->dso == mapping.dso)
		return;
	if (old && old->start < mapping.end)
		machines_change_kernel(machines, machine);
	addr_space_insert(&machine->kernel->modules, &mapping);
}

/* @pid is the guest's hypervisor, if the record's mode is a guest's. */
static struct machine *machine_of(struct machines *machines, const struct record *record, int32_t pid)
{
	if (!record->origin.machine_pid)
		return cpumode_is_guest(record_cpumode(record)) ? machines_get(machines, MAX(pid, 0))
								: machines->host;
	struct machine *guest = machines_get(machines, record->origin.machine_pid);
	guest->is_injected = true;
	return guest;
}

static void apply_map(struct machines *machines, const struct record *record)
{
	const struct map_record *map = &record->map;
	unsigned cpumode = record_cpumode(record);
	struct machine *machine = machine_of(machines, record, map->pid);

	if (cpumode != PERF_RECORD_MISC_KERNEL && cpumode != PERF_RECORD_MISC_GUEST_KERNEL) {
		struct process *process = threads_get(&machine->threads, map->pid, map->tid, NO_CPU)->process;
		struct dso *dso = dsos_add(&machines->dsos, machine, map);
		struct mapping mapping = dso_mapping(dso, map);
		if (dso->mapper && dso->mapper != process)
			dso->earlier_mappers = g_slist_prepend(dso->earlier_mappers, (void *)dso->mapper);
		dso->mapper = process;
		addr_space_insert(&process->space, &mapping);
	} else if (anchor_in(map->path)) {
		if (map->size != 1) /* A map of size 1 is the recorder's placeholder, for perf. */
			apply_kernel_text(machines, machine, map);
	} else if (g_str_equal(map->path, TRAMPOLINE_NAME)) {
		ksymbols_add(machine->kernel, dso_mapping(dsos_at(&machines->dsos, DSO_TRAMPOLINE), map));
	} else if (map->path[0] == '/' || map->path[0] == '[') {
		apply_module(machines, machine, map);
	}
}

static void apply_comm(struct machines *machines, struct machine *machine, const struct record *record)
{
	struct process *before =
		threads_get(&machine->threads, record->comm.pid, record->comm.tid, NO_CPU)->process;
	struct thread *thread = threads_rename(&machine->threads, &record->comm,
					       record->misc & PERF_RECORD_MISC_COMM_EXEC, record->time_ns);

	/*
	 * Notes about a guest may come before its launcher has exec'ed the hypervisor, and still hold after.
	 */
	if (thread->process != before && before->guest && before->guest->first_sample_ns == UINT64_MAX)
		thread->process->guest = TAKE(before->guest);
	int32_t vcpu = comm_vcpu_index(thread->comm);
	if (vcpu != NO_VCPU && machine_is_host(machine))
		machines_set_vcpu(machines, thread, vcpu);
}

/* Whether a FORK was synthesized. Before PERF_RECORD_MISC_FORK_EXEC, only its time of 0 showed that. */
static bool describes_running_thread(const struct record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;

	return record->misc & PERF_RECORD_MISC_FORK_EXEC ||
	       (attr->sample_id_all && attr->sample_type & PERF_SAMPLE_TIME && !record->time_ns);
}

static void apply_to_machine(struct machines *machines, struct machine *machine, const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_COMM:
		apply_comm(machines, machine, record);
		break;
	case PERF_RECORD_FORK:
		threads_fork(&machine->threads, &record->task, describes_running_thread(record));
		break;
	case PERF_RECORD_EXIT:
		threads_exit(&machine->threads, &record->task, record->time_ns);
		break;
	case PERF_RECORD_KSYMBOL:
		if (record->ksymbol.size)
			ksymbols_apply_symbol(machines, machine, &record->ksymbol);
		break;
	case PERF_RECORD_TEXT_POKE:
		text_pokes_add(&machine->text_pokes, &record->poke, record->time_ns);
		break;
	case PERF_RECORD_NAMESPACES:
		threads_get(&machine->threads, record->namespaces.pid, record->namespaces.tid, NO_CPU)
			->process->mount_namespace = namespaces_inode(&record->namespaces, MNT_NS_INDEX);
		break;
	case PERF_RECORD_CGROUP:
		if (machine_is_host(machine))
			g_hash_table_insert(machines->cgroups, GSIZE_TO_POINTER(record->cgroup.id),
					    (void *)text_intern(machines->strings, record->cgroup.path));
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (record->origin.machine_pid)
			injected_note_switch(machine, record);
		break;
	default:
		break;
	}
}

struct error *machines_apply(struct machines *machines, const struct record *record)
{
	if (record->type == RECORD_NOTE)
		return machine_notes_apply(machines, record->note);
	if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
		apply_map(machines, record);
	else
		apply_to_machine(machines, machine_of(machines, record, record->pid), record);
	return NULL;
}
