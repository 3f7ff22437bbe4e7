#include "host/machine/kvm_threads.h"

#include <glib.h>
#include <string.h>

static int32_t number_between(const char *comm, const char *before, const char *after)
{
	if (!g_str_has_prefix(comm, before) || !g_ascii_isdigit(comm[strlen(before)]))
		return -1;
	char *end;
	guint64 number = g_ascii_strtoull(comm + strlen(before), &end, 10);
	return g_str_equal(end, after) && number <= INT32_MAX ? (int32_t)number : -1;
}

int32_t comm_vcpu_index(const char *comm)
{
	static const char *const patterns[][2] = {
		{ "CPU ", "/KVM" }, /* QEMU */
		{ "fc_vcpu ", "" }, /* Firecracker */
		{ "crosvm_vcpu", "" }, { "kvm-vcpu-", "" }, /* kvmtool */
		{ "vcpu", "" }, /* Cloud Hypervisor */
	};
	int32_t index = -1;

	for (size_t i = 0; index < 0 && i < G_N_ELEMENTS(patterns); i++)
		index = number_between(comm, patterns[i][0], patterns[i][1]);
	return index;
}

int32_t comm_served_tid(const char *comm)
{
	return MAX(number_between(comm, "vhost-", ""), number_between(comm, "kvm-pit/", ""));
}
