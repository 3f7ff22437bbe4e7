/*
 * Runs in the host's kernel at each sample that interrupted a guest, and at exits. It copies the vCPU's
 * registers, the guest's current task and its stacks to a ring. It unwinds nothing, and writes nothing of the
 * guest's.
 */
#include "guest/arch/x86_64/bpf/exits.h"
#include "guest/arch/x86_64/bpf/linux_stacks.h"
#include "guest/arch/x86_64/bpf/vcpu_state.h"

#define SAMPLE_HAS_TIME (1ULL << 2)
#define LONG_MODE (1ULL << 10) /* In EFER. */

int on_sample(void *context);
int on_sample_without_stack(void *context);
int on_guest_exit(struct trace_event_raw_kvm_exit *event);
int capture(__u64 vcpu_address, __u32 flags, __u64 time_ns);

__noinline int capture(__u64 vcpu_address, __u32 flags, __u64 time_ns)
{
	struct kvm_vcpu *vcpu = POINTER(vcpu_address);
	const struct guest_settings *guest = this_guest();
	struct capture_scratch *scratch = this_scratch();
	__u64 ids = bpf_get_current_pid_tgid();

	if (!scratch)
		return 0;
	struct capture *out = &scratch->capture;
	__builtin_memset(scratch, 0, __builtin_offsetof(struct capture_scratch, bytes));
	scratch->vm = (__u64)BPF_CORE_READ(vcpu, kvm);
	out->time_ns = time_ns;
	out->pid = ids >> 32;
	out->tid = ids;
	out->cpu = bpf_get_smp_processor_id();
	out->flags = flags;
	out->fault_address = BPF_CORE_READ(vcpu, arch.cr2);
	scratch->segment_size = flags & CAPTURE_BRIEF ? HELD_SEGMENT_SIZE : CAPTURE_SEGMENT_SIZE;
	read_registers(vcpu, out->registers);
	out->ip = flags & CAPTURE_HAS_IP ? out->registers[KVM_REG_IP] : 0;
	if (BPF_CORE_READ(vcpu, arch.guest_state_protected)) {
		out->flags = CAPTURE_ENCRYPTED;
		return 0;
	}
	if (BPF_CORE_READ(vcpu, stat.guest_mode))
		out->flags |= CAPTURE_NESTED;
	else if (!(BPF_CORE_READ(vcpu, arch.efer) & LONG_MODE))
		out->flags |= CAPTURE_NOT_LONG_MODE;
	_Bool has_stack = !(out->flags & (CAPTURE_NESTED | CAPTURE_NOT_LONG_MODE));
	if (guest) {
		out->flags |= CAPTURE_IS_LINUX;
		out->generation = guest->generation;
		out->jiffies = read_physical(guest->jiffies_gpa);
		if (!guest->has_tasks && has_stack)
			copy_kernel_stack(scratch, vcpu, guest);
		else if (guest->has_tasks && read_task(BPF_CORE_READ(vcpu, vcpu_id)) && has_stack)
			copy_linux_stacks();
	} else if (has_stack && !settings.only_known) {
		copy_bare_stack(scratch, vcpu);
	}
	return 0;
}

/* The recorder must read a process's maps before the process ends. All else can wait for its next round. */
static __always_inline _Bool is_urgent(const struct capture *capture)
{
	__u64 space = capture->task.mm_ctx_id + capture->generation * 0x9e3779b1;
	__u64 digest = space ^ capture->task.mm_exec_vm << 40;
	__u64 *seen = bpf_map_lookup_elem(&seen_spaces, &(__u32){ space % SEEN_SPACES });

	if (capture->task.mm && seen && *seen != digest) {
		*seen = digest;
		return 1;
	}
	return bpf_ringbuf_query(&captures, BPF_RB_AVAIL_DATA) >
	       bpf_ringbuf_query(&captures, BPF_RB_RING_SIZE) / 4;
}

/* Returns whether the ring took it. The recorder counts the samples that come with no capture. */
static __always_inline _Bool send(void)
{
	struct capture_scratch *scratch = this_scratch();
	__u64 size = scratch ? scratch->capture.size : 0;

	return scratch && size <= sizeof(scratch->bytes) &&
	       !bpf_ringbuf_output(&captures, &scratch->capture, sizeof(scratch->capture) + size,
				   is_urgent(&scratch->capture) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* A vCPU's thread is the only kind that has a preemption notifier, and only while it is inside KVM. */
static __always_inline struct kvm_vcpu *loaded_vcpu(void)
{
	struct task_struct *task = POINTER(bpf_get_current_task());
	__u64 notifier = (__u64)BPF_CORE_READ(task, preempt_notifiers.first);

	return notifier ? POINTER(notifier - bpf_core_field_offset(struct kvm_vcpu, preempt_notifier)) : NULL;
}

/* A capture must not be later than its sample. Newer kernels stamp the sample before this program runs. */
static __always_inline __u64 sample_time(struct bpf_perf_event_data_kern *context)
{
	struct perf_sample_data *sample = BPF_CORE_READ(context, data);

	if (bpf_core_field_exists(sample->sample_flags) &&
	    BPF_CORE_READ(sample, sample_flags) & SAMPLE_HAS_TIME)
		return BPF_CORE_READ(sample, time);
	return bpf_ktime_get_ns();
}

static __always_inline _Bool may_read(struct kvm_vcpu *vcpu)
{
	return !BPF_CORE_READ(vcpu, arch.guest_state_protected) && (!settings.only_known || this_guest());
}

static __always_inline __u32 allowed_registers(struct kvm_vcpu *vcpu)
{
	return settings.mode == SAMPLER_NO_SP ? 0 : register_flags(vcpu);
}

static __always_inline _Bool is_in_guest(struct kvm_vcpu *vcpu)
{
	return vcpu && BPF_CORE_READ(vcpu, arch.handling_intr_from_guest);
}

/*
 * KVM takes the interrupt that ended the guest's run on the thread's own stack. Its handler, and the softirqs
 * after it, run on another, where a sample is the host's. Returns the address there, or 0.
 */
static __always_inline __u64 host_address(struct bpf_perf_event_data_kern *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 sp = BPF_CORE_READ(context, regs, sp);

	return sp >= (__u64)BPF_CORE_READ(task, stack) && sp <= (__u64)bpf_task_pt_regs(task)
		       ? 0
		       : BPF_CORE_READ(context, regs, ip);
}

/* Returns whether the sample is the host's. */
static __always_inline _Bool mark_sample(void *context, struct kvm_vcpu *vcpu, __u64 time_ns)
{
	struct marked_sample sample = { time_ns, host_address(context), bpf_get_smp_processor_id(),
					bpf_get_current_pid_tgid() };

	if (sample.host_ip || BPF_CORE_READ(vcpu, stat.guest_mode))
		bpf_ringbuf_output(&marked_samples, &sample, sizeof(sample), BPF_RB_NO_WAKEUP);
	return sample.host_ip;
}

/* The programs return 1, so that the kernel goes on to write the sample itself. The kernel never
 * runs one of them inside another, so they can share a scratch buffer. */
SEC("perf_event")
int on_sample_without_stack(void *context)
{
	struct kvm_vcpu *vcpu = loaded_vcpu();

	if (is_in_guest(vcpu))
		mark_sample(context, vcpu, sample_time(context));
	return 1;
}

SEC("perf_event")
int on_sample(void *context)
{
	struct kvm_vcpu *vcpu = loaded_vcpu();

	if (!is_in_guest(vcpu)) {
		if (settings.at_exits)
			send_latest();
		return 1;
	}
	__u64 time_ns = sample_time(context);
	if (mark_sample(context, vcpu, time_ns))
		return 1;
	__u32 flags = allowed_registers(vcpu);
	if (settings.mode == SAMPLER_COMPARE) {
		capture((__u64)vcpu, (flags & CAPTURE_HAS_IP) | CAPTURE_FOR_COMPARISON, time_ns);
		send();
	}
	capture((__u64)vcpu, flags, time_ns);
	send();
	return 1;
}

static __always_inline _Bool is_traced(void)
{
	struct task_struct___6_1 *old = POINTER(bpf_get_current_task());

	if (bpf_core_field_exists(old->perf_event_ctxp[1]))
		return BPF_CORE_READ(old, perf_event_ctxp[1]);
	return BPF_CORE_READ((struct task_struct *)old, perf_event_ctxp);
}

/* A tracepoint's program runs for every VM on the host, whatever its event was opened on. */
SEC("tracepoint")
int on_guest_exit(struct trace_event_raw_kvm_exit *event)
{
	struct capture_scratch *scratch = this_scratch();
	struct kvm_vcpu *vcpu = loaded_vcpu();

	if (!is_running || !scratch || !vcpu || (settings.only_traced && !is_traced()))
		return 1;
	struct exit_rate_limit *limit = this_rate_limit(1);
	__u64 now_ns = bpf_ktime_get_ns();
	if (!limit)
		return 1;
	limit->latest_is_held = 0;
	if (!may_read(vcpu)) {
		limit->unknown++;
		return 1;
	}
	__u32 flags = CAPTURE_AT_EXIT | CAPTURE_HAS_IP | (limit->next_ns > now_ns ? CAPTURE_OVER_RATE : 0);
	_Bool sends = rate_limit_admits(limit, now_ns);
	if (flags & CAPTURE_OVER_RATE)
		limit->over_rate++;
	else if (!sends)
		limit->no_room++;
	if (!sends && !has_exit_ring(limit))
		return 1;
	capture((__u64)vcpu, allowed_registers(vcpu) | flags | (sends ? 0 : CAPTURE_BRIEF), now_ns);
	scratch->capture.ip = scratch->capture.registers[KVM_REG_IP] = event->guest_rip;
	if (!sends)
		hold(limit, scratch);
	else if (!send())
		limit->no_room++;
	return 1;
}

/* The kernel lends its helpers for reading memory only to programs with a licence that the GPL accepts. */
char sampler_license[] SEC("license") = "Dual MIT/GPL";
