#include "host/machine/injected.h"

void injected_note_switch(struct machine *guest, const struct record *record)
{
	struct guest_cpu *vcpu = machine_vcpu(guest, record->origin.vcpu);
	bool out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;

	if (!vcpu)
		return;
	/* Only SWITCH_CPU_WIDE names the next thread. */
	vcpu->has_current = !out || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	if (vcpu->has_current) {
		vcpu->current_pid = out ? record->task.pid : record->pid;
		vcpu->current_tid = out ? record->task.tid : record->tid;
	}
}

struct thread *injected_host_thread(struct machines *machines, const struct record *sample)
{
	struct threads *threads = &machines->host->threads;
	int32_t pid = sample->origin.machine_pid;
	struct guest_cpu *vcpu = machine_vcpu(machines_get(machines, pid), sample->origin.vcpu);

	if (!vcpu || vcpu->host_tid)
		return threads_get(threads, pid, vcpu ? vcpu->host_tid : pid, NO_CPU);
	if (!vcpu->placeholder) {
		g_autofree char *comm = g_strdup_printf("[guest/%d]", pid);
		vcpu->placeholder = threads_add_nameless(threads, threads_process(threads, pid), comm);
		vcpu->placeholder->vcpu = sample->origin.vcpu;
	}
	return vcpu->placeholder;
}

const struct guest_task *injected_task(struct machines *machines, const struct record *sample,
				       const struct thread *thread)
{
	struct machine *guest = machines_guest_of(machines, thread->process);
	const struct guest_cpu *vcpu = guest->is_injected ? machine_vcpu(guest, thread->vcpu) : NULL;
	bool made_inside = sample->origin.machine_pid;

	if (!made_inside && !(vcpu && vcpu->has_current))
		return NULL;
	return guest_tasks_adopt(&machines->guest_tasks,
				 threads_get(&guest->threads, made_inside ? sample->pid : vcpu->current_pid,
					     made_inside ? sample->tid : vcpu->current_tid,
					     (uint32_t)thread->vcpu));
}
