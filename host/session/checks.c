#include "host/session/checks.h"

#include "guest/capture/bpf_sampler.h"
#include "guest/capture/kvm_features.h"
#include "guest/vm/inspection.h"
#include "guestmount/appliance.h"
#include "guestmount/domains.h"
#include "host/arch/arch.h"
#include "host/base/text.h"
#include "host/session/ring_pages.h"
#include "host/symbols/decoder.h"
#include "host/system/hypervisors.h"
#include "host/system/procfs.h"
#include "host/system/tracefs.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
	OWN_PROCESS = 0,
	ANY_PROCESS = -1,
	PARANOID_FORBIDS_ALL = 3, /* Debian's default, which CAP_PERFMON does not pass. */
};

G_GNUC_PRINTF(3, 4)
static struct finding found(enum verdict verdict, const char *remedy, const char *format, ...)
{
	return (struct finding){ verdict, FORMAT_ARGUMENTS(format), remedy };
}

#define ok(...) found(VERDICT_OK, NULL, __VA_ARGS__)
#define missing(remedy, ...) found(VERDICT_MISSING, remedy, __VA_ARGS__)

/* An error's own advice is left out, since the check gives a fuller one. */
static struct finding failed(const char *remedy, const struct error *err)
{
	const char *message = error_message(err), *advice = strstr(message, ". ");

	return missing(remedy, "%.*s", (int)(advice ? (size_t)(advice - message) : strlen(message)), message);
}

void finding_deinit(struct finding *finding)
{
	g_free(finding->seen);
}

static bool has_capability(unsigned capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* Opens a sampling event that never starts. Returns 0 or the errno. */
static int try_event(struct perf_event_attr attr, pid_t pid)
{
	attr.size = sizeof(attr);
	attr.disabled = 1;
	attr.sample_period = 1000000;
	SCOPED(fd_release)
	int fd = (int)syscall(SYS_perf_event_open, &attr, pid, pid == ANY_PROCESS ? 0 : -1, -1,
			      PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? errno : 0;
}

static bool is_refusal(int code)
{
	return code == EACCES || code == EPERM;
}

static struct finding check_kvm(const char *libvirt_uri)
{
	return host_has_kvm()
		       ? ok("the kernel has KVM")
		       : missing("Enable virtualization in the firmware, or nested virtualization if this "
				 "is a VM. Then: modprobe kvm_intel, or modprobe kvm_amd.",
				 "there is no /dev/kvm");
}

static struct finding check_clock(pid_t pid, const char *what, const char *remedy)
{
	g_autofree char *paranoid = procfs_read(NULL, "/proc/sys/kernel/perf_event_paranoid");
	int code = try_event(
		(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK },
		pid);

	if (!code)
		return ok("%s can be sampled", what);
	if (!paranoid || !is_refusal(code))
		return missing("Use a kernel with CONFIG_PERF_EVENTS.", "perf_event_open: %s",
			       g_strerror(code));
	if (has_capability(CAP_SYS_ADMIN) || !geteuid())
		remedy = "In a container, add CAP_SYS_ADMIN and let its seccomp profile allow "
			 "perf_event_open.";
	else if (has_capability(CAP_PERFMON) && g_ascii_strtoll(paranoid, NULL, 10) >= PARANOID_FORBIDS_ALL)
		remedy = "CAP_PERFMON counts only after: sysctl kernel.perf_event_paranoid=2.";
	return missing(remedy, "no permission to sample %s; kernel.perf_event_paranoid is %s", what,
		       g_strchomp(paranoid));
}

static struct finding check_own_sampling(const char *libvirt_uri)
{
	return check_clock(OWN_PROCESS, "your own processes",
			   "Use sudo, or: sysctl kernel.perf_event_paranoid=1. At 2, CAP_PERFMON is enough.");
}

static struct finding check_host_sampling(const char *libvirt_uri)
{
	return check_clock(ANY_PROCESS, "the whole host",
			   "Use sudo, or: sysctl kernel.perf_event_paranoid=0. At 2, CAP_PERFMON is enough.");
}

static struct finding check_others_vms(const char *libvirt_uri)
{
	bool traces = has_capability(CAP_SYS_PTRACE);
	bool reads = has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE);
	g_autoptr(GArray) vms = hypervisors_find();

	if (traces && reads)
		return ok("every user's VMs can be read; %u running", vms->len);
	return missing(
		"Use sudo, or CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, or run as the hypervisor's user.",
		"only your own VMs can be read, for lack of %s%s%s; %u running",
		traces ? "" : "CAP_SYS_PTRACE", traces || reads ? "" : " and ",
		reads ? "" : "CAP_DAC_READ_SEARCH", vms->len);
}

static struct finding check_kallsyms(const char *libvirt_uri)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024];
	bool shown = false;

	if (!file)
		return missing("Use a kernel with CONFIG_KALLSYMS, or give --vmlinux.",
			       "cannot open /proc/kallsyms: %s", g_strerror(errno));
	/* Per-CPU variables come first, and may really be at 0. */
	while (fgets(line, sizeof(line), file)) {
		if (strstr(line, " T ")) {
			shown = g_ascii_strtoull(line, NULL, 16);
			break;
		}
	}
	fclose(file);
	return shown ? ok("/proc/kallsyms shows addresses")
		     : missing("Use sudo or CAP_SYSLOG, with the sysctl kernel.kptr_restrict at 0 or 1.",
			       "/proc/kallsyms hides its addresses");
}

static struct finding check_tracepoints(const char *libvirt_uri)
{
	g_autoptr(GPtrArray) names = NULL;
	uint64_t id = 0;
	int unreachable = access("/sys/kernel/tracing/events", X_OK) ? errno : 0;
	SCOPED(error_release) struct error *err = tracefs_match("kvm", "kvm_exit", &names);

	if (err && !unreachable)
		return missing("Load kvm_intel or kvm_amd.", "there is no tracepoint kvm:kvm_exit");
	if (err && unreachable == ENOENT)
		return missing("As root: mount -t tracefs tracefs /sys/kernel/tracing.",
			       "tracefs is not mounted");
	if (err || (err = tracefs_id("kvm:kvm_exit", &id)))
		return failed("Use sudo, or give your group tracefs: mount -o remount,mode=750,gid=GROUP "
			      "/sys/kernel/tracing.",
			      err);
	int code = try_event((struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
						       .config = id,
						       .sample_type = PERF_SAMPLE_RAW },
			     ANY_PROCESS);
	return code ? missing("Use sudo, or: sysctl kernel.perf_event_paranoid=-1. At 2, CAP_PERFMON is "
			      "enough.",
			      "cannot record kvm:kvm_exit: %s", g_strerror(code))
		    : ok("kvm:kvm_exit can be recorded");
}

static int64_t read_sysctl(const char *name)
{
	g_autofree char *text = procfs_read(NULL, "/proc/sys/kernel/%s", name);

	return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

/* The limit is calculated as in the kernel's perf_mmap(), since a trial would pin 4 MiB for each CPU. */
static struct finding check_locked_memory(const char *libvirt_uri)
{
	g_autoptr(GArray) cpus = procfs_online_cpus();
	uint64_t needed_kib = (uint64_t)cpus->len * (LARGE_RING_PAGES + 1) * (uint64_t)getpagesize() >> 10;
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	uint64_t allowed_kib =
		cpus->len * (uint64_t)read_sysctl("perf_event_mlock_kb") + (limit.rlim_cur >> 10);
	if (needed_kib <= allowed_kib || has_capability(CAP_IPC_LOCK) ||
	    read_sysctl("perf_event_paranoid") < 0)
		return ok("the buffers for exits can be locked");
	return missing(
		"Use sudo or CAP_IPC_LOCK, or raise ulimit -l. record also takes smaller buffers: -m 128.",
		"the buffers for exits take %" PRIu64 " KiB, and %" PRIu64 " may be locked", needed_kib,
		allowed_kib);
}

static struct finding check_pmu(const char *libvirt_uri)
{
	int code = try_event((struct perf_event_attr){ .type = PERF_TYPE_HARDWARE,
						       .config = PERF_COUNT_HW_CPU_CYCLES,
						       .exclude_kernel = 1,
						       .exclude_hv = 1,
						       .exclude_guest = 1 },
			     OWN_PROCESS);

	if (is_refusal(code))
		return found(VERDICT_UNKNOWN, "Run sudo kvmprof doctor.",
			     "no permission to try a hardware counter");
	return code ? missing("If this host is a VM, have its hypervisor expose the PMU, as QEMU's -cpu host "
			      "does.",
			      "no hardware counter can sample cycles")
		    : ok("a hardware counter can sample cycles");
}

static struct finding check_btf(const char *libvirt_uri)
{
	static const char remedy[] =
		"Use a kernel with CONFIG_DEBUG_INFO_BTF and CONFIG_DEBUG_INFO_BTF_MODULES, as Debian's are.";

	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return missing(remedy, "there is no /sys/kernel/btf/vmlinux");
	/* Only a module that was loaded, not built in, has an initstate. */
	if (!access("/sys/module/kvm/initstate", F_OK) && access("/sys/kernel/btf/kvm", R_OK))
		return missing(remedy, "there is no /sys/kernel/btf/kvm");
	return ok("the kernel describes its types");
}

static void drop_capture(void *context, const struct capture *capture)
{
}

static struct finding check_bpf(const char *libvirt_uri)
{
	SCOPED(bpf_sampler_release) struct bpf_sampler *bpf = NULL;
	SCOPED(error_release)
	struct error *err =
		bpf_sampler_create(&(struct sampler_settings){ .at_exits = true }, drop_capture, NULL, &bpf);

	if (!err)
		return ok("the kernel accepts the stack sampler");
	return failed(has_capability(CAP_SYS_ADMIN)
			      ? "Use an x86-64 or arm64 host with Linux 5.17 or later, BTF and KVM, outside "
				"a container."
			      : "Use sudo or CAP_SYS_ADMIN. CAP_BPF is not enough to read the types of KVM's "
				"modules.",
		      err);
}

static struct finding check_registers(const char *libvirt_uri)
{
	const char *remedy = kvm_features_register_remedy();

	return remedy ? missing(remedy, "the CPU hides guests' stack pointers from BPF")
		      : ok("nothing hides guests' stack pointers from BPF");
}

static void drop_warning(void *context, const char *message)
{
}

/* A VM that runs no Linux is no gap: it may be a test program. */
static struct finding check_guests(const char *libvirt_uri)
{
	static const struct warnings unheard = { drop_warning };
	SCOPED(inspector_deinit) struct inspector inspector = { 0 };
	g_autoptr(GArray) vms = hypervisors_find();
	g_autoptr(GString) limits = g_string_new(NULL);
	size_t followed = 0;

	for (size_t i = 0; i < vms->len; i++) {
		SCOPED(inspection_deinit)
		struct inspection guest = inspection_make(
			&inspector, (struct vm_options){ .wants_stacks = true, .warnings = &unheard },
			g_array_index(vms, int32_t, i), false);
		followed += guest.source != NULL;
		if (guest.limit)
			g_string_append_printf(limits, "%s%s: %s", limits->len ? "; " : "", guest.label,
					       guest.limit);
	}
	return limits->len ? missing("Give those guests a kernel with CONFIG_DEBUG_INFO_BTF, "
				     "CONFIG_KALLSYMS_ALL, and ORC or frame pointers.",
				     "%s", limits->str)
			   : ok("%zu of %u running VMs have a Linux kernel, and none lacks anything",
				followed, vms->len);
}

static struct finding check_libvirt(const char *libvirt_uri)
{
	g_autoptr(GPtrArray) names = NULL;
	g_autofree char *uri = NULL;
	SCOPED(error_release) struct error *err = domains_list(libvirt_uri, &uri, &names);

	if (err)
		return failed("Install libvirt0 and start libvirtd, or name another libvirt with --connect.",
			      err);
	if (!names->len && g_str_has_suffix(uri, "/session"))
		return missing("For the system's domains, use sudo or --connect qemu:///system.",
			       "%s has no domains", uri);
	return ok("%s has %u domain%s", uri, names->len, text_plural(names->len));
}

static struct finding check_libguestfs(const char *libvirt_uri)
{
	void *library;
	SCOPED(error_release) struct error *err = appliance_load_library(&library);

	return err ? failed("Install libguestfs0.", err)
		   : ok("it loads; libguestfs-test-tool tries its appliance");
}

static struct finding check_capstone(const char *libvirt_uri)
{
	SCOPED(decoder_release) struct decoder *decoder = NULL;
	SCOPED(error_release) struct error *err = decoder_create(arch_running()->elf_machine, &decoder);

	return err ? failed("Install the package that has it, such as libcapstone4 or capstone.", err)
		   : ok("it loads");
}

const struct check all_checks[] = {
	{ "kvm", check_kvm, "There are no guests to record. The host can be recorded, and recordings read.",
	  true },
	{ "sampling", check_own_sampling, "Nothing can be recorded. Recordings can be read.", true },
	{ "whole-host", check_host_sampling,
	  "record needs -p or a command; every VM, --domain and -a fail." },
	{ "other-users", check_others_vms,
	  "Other users' VMs, such as libvirt's, are not found, and their kernels have no names." },
	{ "kallsyms", check_kallsyms, "The host's kernel has no names." },
	{ "tracepoints", check_tracepoints,
	  "No exits: stat record, stat live, top and record --exits fail." },
	{ "memlock", check_locked_memory, "No exits: stat record, stat live, top and record --exits fail." },
	{ "pmu", check_pmu,
	  "No hardware events such as cycles, and no branches. The default event, cpu-clock, needs none." },
	{ "btf", check_btf, "Guests' samples have no stacks or processes." },
	{ "bpf", check_bpf,
	  "Guests' samples have no stacks or processes, and their user code has no names." },
	{ "registers", check_registers,
	  "Guests' stacks are found by search, and a few in a hundred are cut. With the module all are "
	  "exact." },
	{ "guests", check_guests, "Their samples keep the kernel's names." },
	{ "libvirt", check_libvirt,
	  "No --domain or --guest-agent, and guests' disks are not found. VMs are still recorded and "
	  "named." },
	{ "libguestfs", check_libguestfs,
	  "Guests' disks are not read, so what is not in their memory has no names." },
	{ "capstone", check_capstone,
	  "Instructions are not decoded: annotate, script -F insn and placing a kernel from a disk need "
	  "that." },
	{ 0 },
};
