#include "host/system/hypervisors.h"

#include "host/base/clock.h"
#include "host/system/procfs.h"

#include <string.h>

#define KVM_DEBUGFS "/sys/kernel/debug/kvm"
#define START_TIMEOUT_NS (2 * SECOND_NS)

bool host_has_kvm(void)
{
	return g_file_test("/sys/class/misc/kvm", G_FILE_TEST_EXISTS) ||
	       g_file_test("/dev/kvm", G_FILE_TEST_EXISTS);
}

bool kvm_mediates_pmu(const char *module)
{
	g_autofree char *value = procfs_read(NULL, "/sys/module/%s/parameters/enable_mediated_pmu", module);

	return value && *value == 'Y';
}

static size_t count_descriptors(int32_t pid, const char *prefix, size_t most_fds, size_t enough)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
	g_autoptr(GDir) fds = g_dir_open(path, 0, NULL);
	size_t count = 0;

	for (const char *fd; fds && most_fds && count < enough && (fd = g_dir_read_name(fds)); most_fds--) {
		g_autofree char *link = g_build_filename(path, fd, NULL),
				*target = g_file_read_link(link, NULL);
		count += target && g_str_has_prefix(target, prefix);
	}
	return count;
}

bool hypervisor_has_vm(int32_t pid, size_t most_fds)
{
	return count_descriptors(pid, "anon_inode:kvm-vm", most_fds, 1);
}

size_t hypervisor_count_vcpus(int32_t pid)
{
	return count_descriptors(pid, "anon_inode:kvm-vcpu:", SIZE_MAX, SIZE_MAX);
}

GArray *hypervisors_find(void)
{
	g_autoptr(GArray) processes = procfs_processes();
	GArray *found = g_array_new(FALSE, FALSE, sizeof(int32_t));

	for (size_t i = 0; i < processes->len; i++) {
		int32_t pid = g_array_index(processes, int32_t, i);
		if (!hypervisor_has_vm(pid, SIZE_MAX))
			continue;
		SCOPED(vm_identity_deinit) struct vm_identity identity = hypervisor_identify(pid);
		if (!identity.is_appliance)
			g_array_append_val(found, pid);
	}
	return found;
}

/* Commas separate the fields, and a comma inside one is doubled. The name is the first field, or that after
 * "guest=". */
char *qemu_name_parse(const char *value)
{
	char *name = NULL;

	for (const char *at = value; *at;) {
		bool first = at == value;
		g_autoptr(GString) field = g_string_new(NULL);
		for (; *at && (*at != ',' || *++at == ','); at++)
			g_string_append_c(field, *at);
		bool labelled = g_str_has_prefix(field->str, "guest=");
		if (labelled || (first && !strchr(field->str, '='))) {
			g_free(name);
			name = g_strdup(field->str + (labelled ? strlen("guest=") : 0));
		}
	}
	return name;
}

static char *find_uuid_field(const char *value)
{
	g_auto(GStrv) fields = g_strsplit(value, ",", -1);

	for (char **field = fields; *field; field++) {
		if (g_str_has_prefix(*field, "uuid="))
			return g_ascii_strdown(*field + strlen("uuid="), -1);
	}
	return NULL;
}

struct vm_identity hypervisor_identify(int32_t pid)
{
	struct vm_identity identity = { 0 };
	size_t size = 0;
	g_autofree char *arguments = procfs_read(&size, "/proc/%d/cmdline", pid);

	for (size_t at = 0, next; arguments && (next = at + strlen(arguments + at) + 1) < size; at = next) {
		const char *option = arguments + at + g_str_has_prefix(arguments + at, "--"),
			   *value = arguments + next;
		if (g_str_equal(option, "-name") && !identity.name)
			identity.name = qemu_name_parse(value);
		else if (g_str_equal(option, "-uuid") && !identity.uuid)
			identity.uuid = g_ascii_strdown(value, -1);
		else if (g_str_equal(option, "-id") && !identity.id)
			identity.id = g_strdup(value);
		else if ((g_str_equal(option, "-smbios") || g_str_equal(option, "-platform")) &&
			 !identity.firmware_uuid)
			identity.firmware_uuid = find_uuid_field(value);
		else if (g_str_equal(option, "-device") && strstr(value, "org.libguestfs.channel."))
			identity.is_appliance = true;
	}
	if (!identity.name)
		identity.name = g_strdup(identity.id);
	return identity;
}

void vm_identity_deinit(struct vm_identity *identity)
{
	g_free(identity->name);
	g_free(identity->uuid);
	g_free(identity->id);
	g_free(identity->firmware_uuid);
}

char *vm_key(const char *uuid, const char *name)
{
	return uuid && name ? g_strconcat(uuid, " ", name, NULL) : NULL;
}

bool vm_identity_is_among(const struct vm_identity *identity, GPtrArray *keys)
{
	g_autofree char *key = vm_key(identity->uuid, identity->name);

	return key && g_ptr_array_find_with_equal_func(keys, key, g_str_equal, NULL);
}

static bool has_process(const char *key)
{
	g_autoptr(GArray) processes = procfs_processes();

	for (size_t i = 0; i < processes->len; i++) {
		SCOPED(vm_identity_deinit)
		struct vm_identity identity = hypervisor_identify(g_array_index(processes, int32_t, i));
		g_autofree char *own = vm_key(identity.uuid, identity.name);
		if (!g_strcmp0(own, key))
			return true;
	}
	return false;
}

/* libvirt calls a domain active a moment before it has started the hypervisor. */
struct error *hypervisor_expect(const char *key, const char *name)
{
	for (uint64_t end_ns = now_ns() + START_TIMEOUT_NS; !has_process(key);
	     g_usleep(G_USEC_PER_SEC / 10)) {
		if (now_ns() > end_ns)
			return error_new(
				"the domain %s runs, but no process on this host is its hypervisor. Run "
				"kvmprof on the domain's own host, outside any PID namespace",
				name);
	}
	return NULL;
}

static int32_t find_vcpu_in(const char *vm, int32_t tid)
{
	g_autofree char *path = g_build_filename(KVM_DEBUGFS, vm, NULL);
	g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);

	for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
		g_autofree char *thread =
			g_str_has_prefix(entry, "vcpu") ? procfs_read(NULL, "%s/%s/pid", path, entry) : NULL;
		if (thread && g_ascii_strtoll(thread, NULL, 10) == tid)
			return (int32_t)g_ascii_strtoll(entry + strlen("vcpu"), NULL, 10);
	}
	return -1;
}

/* A VM's directory in debugfs is named TID-FD, after the thread that created the VM and its descriptor. */
int32_t hypervisor_vcpu_index(int32_t pid, int32_t tid)
{
	g_autoptr(GDir) vms = g_dir_open(KVM_DEBUGFS, 0, NULL);
	g_autoptr(GArray) threads = procfs_threads(pid);
	int32_t index = -1;

	for (const char *vm; vms && index < 0 && (vm = g_dir_read_name(vms));) {
		if (number_list_has(threads, (int32_t)g_ascii_strtoll(vm, NULL, 10)))
			index = find_vcpu_in(vm, tid);
	}
	return index;
}
