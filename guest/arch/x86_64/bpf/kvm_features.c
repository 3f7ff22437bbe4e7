#include "guest/capture/kvm_features.h"

#include "host/system/procfs.h"

const char sampler_requirement[] = "an x86-64 host with Linux 5.17 or later";

/* AMD's VMCB is ordinary memory. Intel keeps RSP, RIP and CR3 in the VMCS, which BPF cannot read. */
struct kvm_features kvm_features_probe(void)
{
	g_autofree char *npt = procfs_read(NULL, "/sys/module/kvm_amd/parameters/npt");
	g_autofree char *ept = procfs_read(NULL, "/sys/module/kvm_intel/parameters/ept");
	bool is_amd = npt && !ept;

#ifdef __x86_64__
	is_amd |= npt && __builtin_cpu_is("amd"); /* Both modules are built into the kernel. */
#endif
	return (struct kvm_features){ .shows_sp = is_amd, .has_nested_paging = npt && strchr("Y1", *npt) };
}

const char *kvm_features_register_remedy(void)
{
	return access("/sys/module/kvm_intel/parameters", F_OK) || kvm_features_probe().shows_sp ||
			       !access("/sys/module/kvmprof_vmcs", F_OK)
		       ? NULL
		       : "Install the package kvmprof-vmcs-dkms, then: modprobe kvmprof_vmcs.";
}
