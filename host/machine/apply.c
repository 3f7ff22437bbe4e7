#include "host/machine/apply.h"

#include "host/machine/kvm_threads.h"
#include "host/machine/machine_notes.h"

static uint64_t map_end(const struct map_record *map)
{
	return map->size > UINT64_MAX - map->start ? UINT64_MAX : map->start + map->size;
}

/* The name of a kernel's map, then its anchor: "[guest.kernel.kallsyms.1234]_text". NULL for a module. */
static const char *anchor_in(const char *path)
{
	if (g_str_has_prefix(path, "[kernel.kallsyms") || g_str_has_prefix(path, GUEST_KERNEL_PREFIX))
		return strchr(path, ']') ? strchr(path, ']') + 1 : "";
	return NULL;
}

static struct build_id mapped_build_id(const struct machines *machines, const struct machine *machine,
				       const struct map_record *map)
{
	g_autofree char *name = g_strndup(map->path, (size_t)(anchor_in(map->path) - map->path));

	return map->build_id.size ? map->build_id : metadata_build_id(machines->metadata, machine->pid, name);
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
	kernel->text_end = map->size ? map_end(map) : UINT64_MAX;
	kernel->anchor = g_str_equal(anchor, "_text")	 ? "_text"
			 : g_str_equal(anchor, "_stext") ? "_stext"
							 : NULL;
	kernel->anchor_address = map->file_off;
	kernel->build_id = mapped_build_id(machines, machine, map);
}

static void apply_module(struct machines *machines, struct machine *machine, const struct map_record *map)
{
	struct mapping mapping = { map->start, map_end(map), 0, dsos_add(&machines->dsos, machine, map)->id,
				   true };
	const struct mapping *old = addr_space_next(&machine->kernel->modules, mapping.start);

	if (old && old->start == mapping.start && old->dso == mapping.dso)
		return;
	if (old && old->start < mapping.end)
		machines_change_kernel(machines, machine);
	addr_space_insert(&machine->kernel->modules, &mapping);
}

static void apply_map(struct machines *machines, const struct record *record)
{
	const struct map_record *map = &record->map;
	unsigned cpumode = record_cpumode(record);
	struct machine *machine =
		cpumode_is_guest(cpumode) ? machines_get(machines, MAX(map->pid, 0)) : machines->host;

	if (cpumode != PERF_RECORD_MISC_KERNEL && cpumode != PERF_RECORD_MISC_GUEST_KERNEL) {
		const struct dso *dso = dsos_add(&machines->dsos, machine, map);
		struct mapping mapping = { map->start, map_end(map), dso->is_vdso ? 0 : map->file_off,
					   dso->id, map->executable };
		addr_space_insert(&threads_get(&machine->threads, map->pid, map->tid, NO_CPU)->process->space,
				  &mapping);
	} else if (anchor_in(map->path)) {
		apply_kernel_text(machines, machine, map);
	} else if (map->path[0] == '/' || map->path[0] == '[') {
		apply_module(machines, machine, map);
	}
}

static struct machine *machine_of(struct machines *machines, const struct record *record)
{
	return cpumode_is_guest(record_cpumode(record)) ? machines_get(machines, MAX(record->pid, 0))
							: machines->host;
}

static void apply_comm(struct machines *machines, const struct record *record)
{
	struct machine *machine = machine_of(machines, record);
	struct process *before =
		threads_get(&machine->threads, record->comm.pid, record->comm.tid, NO_CPU)->process;
	struct thread *thread =
		threads_rename(&machine->threads, &record->comm, record->misc & PERF_RECORD_MISC_COMM_EXEC);

	/* What was said of a guest before its launcher had become the hypervisor still holds. */
	if (thread->process != before && before->guest && before->guest->first_sample_ns == UINT64_MAX)
		thread->process->guest = TAKE(before->guest);
	int32_t vcpu = comm_vcpu_index(thread->comm);
	if (vcpu != NO_VCPU && machine_is_host(machine)) {
		thread->vcpu = vcpu;
		machines_guest_of(machines, thread->process);
	}
}

/* Before the flag for it, such a record was known only by having no time. */
static bool describes_running_thread(const struct record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;

	return record->misc & PERF_RECORD_MISC_FORK_EXEC ||
	       (attr->sample_id_all && attr->sample_type & PERF_SAMPLE_TIME && !record->time_ns);
}

struct error *machines_apply(struct machines *machines, const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		apply_map(machines, record);
		break;
	case PERF_RECORD_COMM:
		apply_comm(machines, record);
		break;
	case PERF_RECORD_FORK:
		threads_fork(&machine_of(machines, record)->threads, &record->task,
			     describes_running_thread(record));
		break;
	case PERF_RECORD_EXIT:
		threads_exit(&machine_of(machines, record)->threads, &record->task, record->time_ns);
		break;
	case RECORD_NOTE:
		return machine_notes_apply(machines, record->note);
	default:
		break;
	}
	return NULL;
}
