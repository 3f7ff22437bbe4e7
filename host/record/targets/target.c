#include "host/record/targets/target.h"

#include "host/system/hypervisors.h"
#include "host/system/procfs.h"

static void add_once(GArray *numbers, int32_t number)
{
	if (!number_list_has(numbers, number))
		g_array_append_val(numbers, number);
}

static struct error *add_tasks(struct resolved_target *resolved, const GArray *numbers, bool whole_processes,
			       bool may_have_ended)
{
	for (size_t i = 0; i < numbers->len; i++) {
		int32_t number = g_array_index(numbers, int32_t, i),
			pid = procfs_status_number(number, "Tgid");
		if (pid <= 0 && may_have_ended)
			continue;
		if (pid <= 0)
			return error_new("there is no %s %d", whole_processes ? "process" : "thread", number);
		g_autoptr(GArray) threads = procfs_threads(pid);
		add_once(resolved->pids, pid);
		add_once(resolved->tids, number);
		for (size_t t = 0; whole_processes && t < threads->len; t++)
			add_once(resolved->tids, g_array_index(threads, int32_t, t));
		if (hypervisor_has_vm(pid, SIZE_MAX))
			add_once(resolved->vms, pid);
	}
	return NULL;
}

static struct error *explain_no_vm(void)
{
	static const char others[] = "-a records the whole host, and -- COMMAND a program";

	if (!host_has_kvm())
		return error_new(
			"this host has no KVM, so no VM to record: load kvm_intel or kvm_amd, and enable "
			"virtualization in the firmware. Without it, %s",
			others);
	if (geteuid())
		return error_new("no running VM is visible to this user: run as root (sudo). Otherwise %s",
				 others);
	return error_new("no VM is running: start one first. Otherwise %s", others);
}

struct error *resolved_target_init(struct resolved_target *resolved, const struct target *target)
{
	bool tasks = target->pids->len || target->tids->len, host = target->whole_host || target->cpus->len;
	bool vms = target->uuids->len || !target->command;

	*resolved = (struct resolved_target){
		.tids = g_array_new(FALSE, FALSE, sizeof(int32_t)),
		.pids = g_array_new(FALSE, FALSE, sizeof(int32_t)),
		.vms = !tasks && (host || vms) ? hypervisors_find()
					       : g_array_new(FALSE, FALSE, sizeof(int32_t)),
		.uuids = target->uuids,
		.is_command = !vms && !tasks && !host,
		.only_vms = target->uuids->len || (vms && !tasks && !host),
	};
	TRY(add_tasks(resolved, target->pids, true, target->waits_for_vms));
	TRY(add_tasks(resolved, target->tids, false, false));
	if (tasks && !resolved->tids->len)
		return error_new("all processes of -p have ended");
	bool may_wait = target->uuids->len || (target->waits_for_vms && host_has_kvm());
	return resolved->only_vms && !may_wait && !resolved->vms->len ? explain_no_vm() : NULL;
}

void resolved_target_deinit(struct resolved_target *resolved)
{
	g_clear_pointer(&resolved->tids, g_array_unref);
	g_clear_pointer(&resolved->pids, g_array_unref);
	g_clear_pointer(&resolved->vms, g_array_unref);
}

size_t resolved_target_count_vcpus(const struct resolved_target *resolved)
{
	size_t count = 0;

	for (size_t i = 0; i < resolved->vms->len; i++) {
		int32_t pid = g_array_index(resolved->vms, int32_t, i);
		SCOPED(vm_identity_deinit) struct vm_identity identity = hypervisor_identify(pid);
		if (!resolved->uuids->len || vm_identity_is_among(&identity, resolved->uuids))
			count += hypervisor_count_vcpus(pid);
	}
	return count;
}
