/*
 * Runs in the host's kernel at each sample that interrupted a guest, and at exits. It copies the vCPU's
 * registers, the guest's current task and its stacks to a ring. It unwinds nothing, and writes nothing of the
 * guest's.
 */
#include "guest/arch/bpf/exit_counter.h"
#include "guest/arch/bpf/host_pythons.h"

#include ARCH_PART(bare_stacks.h)
#include ARCH_PART(linux_stacks.h)
#include ARCH_PART(notable_exits.h)

#define SAMPLE_HAS_TIME (1ULL << 2)

int on_sample(void *context);
int on_sample_without_stack(void *context);
int on_guest_exit(struct trace_event_raw_kvm_exit *event);
int on_run(void *event);
int on_thread_end(void *context);
int begin_capture(__u64 vcpu_address, __u32 flags, __u64 time_ns);
int capture(__u64 vcpu_address, __u32 flags, __u64 time_ns);
int announce_run(__u64 vcpu_address, __u32 access);

/* A new VM often gets the address of the last, but never the inode of its directory in debugfs. */
static __always_inline struct vcpu_identity identify(struct kvm_vcpu *vcpu)
{
	struct kvm *vm = BPF_CORE_READ(vcpu, kvm);

	return (struct vcpu_identity){ (__u64)vm ^ BPF_CORE_READ(vm, debugfs_dentry, d_inode, i_ino) << 32,
				       BPF_CORE_READ(vcpu, vcpu_id) };
}

__noinline int begin_capture(__u64 vcpu_address, __u32 flags, __u64 time_ns)
{
	struct kvm_vcpu *vcpu = POINTER(vcpu_address);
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
	out->vcpu = identify(vcpu);
	return 0;
}

/* With its deepest callees it takes 416 of the 512 bytes of stack that the verifier allows a program. */
__noinline int capture(__u64 vcpu_address, __u32 flags, __u64 time_ns)
{
	struct kvm_vcpu *vcpu = POINTER(vcpu_address);
	const struct guest_settings *guest = this_guest();
	struct capture_scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	struct capture *out = &scratch->capture;
	begin_capture(vcpu_address, flags, time_ns);
	scratch->segment_size = flags & CAPTURE_BRIEF ? HELD_SEGMENT_SIZE : CAPTURE_SEGMENT_SIZE;
	read_vcpu(vcpu, out);
	if (is_encrypted(vcpu)) {
		out->flags = CAPTURE_ENCRYPTED;
		return 0;
	}
	if (runs_nested_guest(vcpu))
		out->flags |= CAPTURE_NESTED;
	if (guest) {
		out->flags |= CAPTURE_IS_LINUX;
		out->generation = guest->generation;
		out->jiffies = read_physical(guest->jiffies_gpa);
		copy_linux_guest(scratch, vcpu, guest);
	} else if (!settings.only_known) {
		copy_bare_stack(vcpu_address);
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
	return ring_is_fuller_than(capture->flags & CAPTURE_AT_EXIT ? 16 : 4);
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
	return !is_encrypted(vcpu) && (!settings.only_known || this_guest());
}

static __always_inline __u32 allowed_registers(struct kvm_vcpu *vcpu)
{
	return settings.mode == SAMPLER_NO_SP ? 0 : register_flags(vcpu);
}

/*
 * KVM takes the interrupt that ended the guest's run on the thread's own stack. Its handler, and the softirqs
 * after it, run on another, where a sample is the host's. Returns the address there, or 0.
 */
static __always_inline __u64 host_address(struct pt_regs *interrupted)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 sp = BPF_CORE_READ(interrupted, sp);

	return sp >= (__u64)BPF_CORE_READ(task, stack) && sp <= (__u64)bpf_task_pt_regs(task) &&
			       has_just_left_guest(task)
		       ? 0
		       : interrupted_address(interrupted);
}

/* Returns false if there is no room for the frames. Half of the ring is left to the marks themselves. */
static __always_inline _Bool mark_with_frames(struct pt_regs *interrupted, const struct marked_sample *sample)
{
	struct capture_scratch *scratch = this_scratch();

	if (!scratch || bpf_ringbuf_query(&marked_samples, BPF_RB_AVAIL_DATA) >
				bpf_ringbuf_query(&marked_samples, BPF_RB_RING_SIZE) / 2)
		return 0;
	struct marked_sample *out = (struct marked_sample *)scratch->bytes;
	*out = *sample;
	__u64 count = list_host_frames(interrupted) % MARKED_FRAMES;
	return count && !bpf_ringbuf_output(&marked_samples, out, sizeof(*out) + count * sizeof(__u64),
					    BPF_RB_NO_WAKEUP);
}

/* Returns whether the sample is the host's. */
static __always_inline _Bool mark_sample(struct bpf_perf_event_data_kern *context, struct kvm_vcpu *vcpu,
					 __u64 time_ns)
{
	struct pt_regs *interrupted = BPF_CORE_READ(context, regs);
	struct marked_sample sample = { time_ns, host_address(interrupted), bpf_get_current_pid_tgid(),
					bpf_get_smp_processor_id(), runs_nested_guest(vcpu) };

	if (sample.host_ip ? !mark_with_frames(interrupted, &sample) : MARKS_EVERY_SAMPLE || sample.is_nested)
		bpf_ringbuf_output(&marked_samples, &sample, sizeof(sample), BPF_RB_NO_WAKEUP);
	return sample.host_ip;
}

static __always_inline _Bool is_thinned_out(void)
{
	return takes_one_in > 1 && bpf_get_prandom_u32() % takes_one_in;
}

/* The programs return 1, so that the kernel goes on to write the sample itself. The kernel never
 * runs one of them inside another, so they can share a scratch buffer. */
SEC("perf_event")
int on_sample_without_stack(void *context)
{
	struct kvm_vcpu *vcpu = loaded_vcpu();

	if (is_thinned_out())
		return 0;
	if (is_in_guest(vcpu))
		mark_sample(context, vcpu, sample_time(context));
	return 1;
}

SEC("perf_event")
int on_sample(void *context)
{
	struct kvm_vcpu *vcpu = loaded_vcpu();
	__u64 time_ns = sample_time(context);

	if (is_thinned_out())
		return 0;
	if (!is_in_guest(vcpu) || mark_sample(context, vcpu, time_ns)) {
		struct exit_rate_limit *limit = settings.at_exits ? this_rate_limit(0) : NULL;
		if (limit && !limit->ucall_ns)
			send_latest(limit);
		if (capture_host_python(time_ns))
			send();
		return 1;
	}
	__u32 flags = allowed_registers(vcpu);
	if (settings.mode == SAMPLER_COMPARE) {
		capture((__u64)vcpu, (flags & CAPTURE_HAS_IP) | CAPTURE_FOR_COMPARISON, time_ns);
		send();
	}
	capture((__u64)vcpu, flags, time_ns);
	send();
	return 1;
}

/* A tracepoint's program runs for every VM on the host, whatever its event was opened on. NULL for those left
 * out. */
static __always_inline struct exit_rate_limit *traced_thread(const struct kvm_vcpu *vcpu)
{
	return is_running && vcpu && (!settings.only_traced || is_traced()) ? this_rate_limit(1) : NULL;
}

enum exit_fate {
	SEND,
	SEND_BRIEF,
	HOLD,
	HOLD_OVER_RATE,
};

/* A test program's stacks are short, and are sent at any rate while there is room. */
static __always_inline enum exit_fate choose_fate(struct exit_rate_limit *limit, __u32 flags,
						  _Bool is_test_program, __u64 now_ns)
{
	if (flags & (CAPTURE_TRIPLE_FAULT | CAPTURE_FAILURE_EXIT))
		return SEND;
	if (is_test_program && settings.at_exits && !ring_is_fuller_than(2))
		return flags & CAPTURE_UCALL || (!ring_is_fuller_than(16) && rate_limit_admits(limit, now_ns))
			       ? SEND
			       : SEND_BRIEF;
	if (limit->next_ns > now_ns && !(is_test_program && settings.at_exits))
		return HOLD_OVER_RATE;
	return rate_limit_admits(limit, now_ns) ? SEND : HOLD;
}

/* Returns whether the scratch buffer now holds a capture for deliver(). */
static __always_inline _Bool capture_exit(struct exit_rate_limit *limit, struct kvm_vcpu *vcpu,
					  enum exit_fate fate, __u32 flags, __u64 time_ns)
{
	if (fate == HOLD_OVER_RATE)
		limit->over_rate++;
	else if (fate == HOLD)
		limit->no_room++;
	if (fate >= HOLD && !has_exit_ring(limit))
		return 0;
	capture((__u64)vcpu,
		flags | (fate == SEND ? 0 : CAPTURE_BRIEF) | (fate == HOLD_OVER_RATE ? CAPTURE_OVER_RATE : 0),
		time_ns);
	return 1;
}

static __always_inline void deliver(struct exit_rate_limit *limit, struct capture_scratch *scratch,
				    enum exit_fate fate, __u64 ip)
{
	set_address(&scratch->capture, ip);
	if (fate >= HOLD)
		hold(limit, scratch);
	else if (!send())
		limit->no_room++;
}

SEC("tracepoint/kvm/kvm_exit")
int on_guest_exit(struct trace_event_raw_kvm_exit *event)
{
	struct capture_scratch *scratch = this_scratch();
	struct kvm_vcpu *vcpu = loaded_vcpu();
	struct exit_rate_limit *limit = traced_thread(vcpu);

	if (!scratch || !limit)
		return 1;
	limit->latest_is_held = limit->ucall_ns = 0;
	if (!may_read(vcpu)) {
		limit->unknown++;
		return 1;
	}
	__u64 now_ns = bpf_ktime_get_ns(), ip = exit_address(event);
	_Bool is_bare = !this_guest();
	__u32 kind = is_bare ? exit_kind(event, vcpu) : 0;
	if (!settings.at_exits && !(is_bare && is_notable(limit, kind, ip, now_ns)))
		return 1;
	__u32 flags = CAPTURE_AT_EXIT | CAPTURE_HAS_IP | allowed_registers(vcpu) | kind |
		      (settings.at_exits ? 0 : CAPTURE_NOTABLE);
	_Bool awaits_sp =
		UCALL_NEEDS_SP && kind == CAPTURE_UCALL && !(flags & CAPTURE_HAS_SP) && has_exit_ring(limit);
	enum exit_fate fate =
		awaits_sp ? HOLD : choose_fate(limit, flags, is_bare && is_in_hypervisor_s_code(ip), now_ns);
	if (!capture_exit(limit, vcpu, fate, flags, now_ns))
		return 1;
	describe_exit(event, &scratch->capture);
	deliver(limit, scratch, fate, ip);
	limit->ucall_ns = awaits_sp ? now_ns : 0;
	limit->ucall_ip = ip;
	limit->ucall_flags = flags;
	return 1;
}

/* A selftest asks for the registers after each ucall, which makes KVM fetch RSP, and then calls KVM_RUN to
 * finish it. */
static __always_inline void capture_ucall_again(struct exit_rate_limit *limit,
						struct capture_scratch *scratch, struct kvm_vcpu *vcpu)
{
	struct held_capture *held = latest_held(limit);

	if (!held)
		return;
	release_latest(limit, held);
	limit->held--;
	__u32 flags = limit->ucall_flags | (register_flags(vcpu) & CAPTURE_HAS_SP);
	enum exit_fate fate = choose_fate(limit, flags, 1, limit->ucall_ns);
	if (capture_exit(limit, vcpu, fate, flags, limit->ucall_ns))
		deliver(limit, scratch, fate, limit->ucall_ip);
}

/* Tells which vCPU a thread runs from now on, or which MSR it leaves to the hypervisor. */
__noinline int announce_run(__u64 vcpu_address, __u32 access)
{
	struct capture_scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	begin_capture(vcpu_address, CAPTURE_AT_RUN | access, bpf_ktime_get_ns());
	scratch->capture.operand = pending_msr(POINTER(vcpu_address));
	return send();
}

SEC(RUN_TRACEPOINT)
int on_run(void *event)
{
	struct kvm_vcpu *vcpu = loaded_vcpu();
	__u32 access = !vcpu || is_run_beginning(event) ? 0 : pending_msr_access(vcpu);

	if (!access && !is_run_beginning(event))
		return 1;
	struct capture_scratch *scratch = this_scratch();
	struct exit_rate_limit *limit = traced_thread(vcpu);
	if (!scratch || !limit)
		return 1;
	struct vcpu_identity now = identify(vcpu);
	_Bool is_another = now.vm != limit->vcpu.vm || now.id != limit->vcpu.id;
	if ((settings.at_exits || settings.at_notable_exits) && is_run_beginning(event) && limit->ucall_ns) {
		if (is_another)
			send_latest(limit);
		else
			capture_ucall_again(limit, scratch, vcpu);
		limit->ucall_ns = 0;
	}
	if ((is_another || access) && announce_run((__u64)vcpu, access) && is_another) {
		limit->vcpu = scratch->capture.vcpu;
		limit->next_glimpse_ns = 0;
		add_rate_limit(bpf_get_current_pid_tgid() >> 32);
	}
	return 1;
}

/* Tells a test that has passed from one that has failed. on_run() has given its first thread an entry. */
SEC("tracepoint/sched/sched_process_exit")
int on_thread_end(void *context)
{
	struct capture_scratch *scratch = this_scratch();
	struct task_struct *task = POINTER(bpf_get_current_task());
	__u64 ids = bpf_get_current_pid_tgid();

	if (!is_running || !scratch || ids >> 32 != (__u32)ids || !this_rate_limit(0))
		return 1;
	begin_capture(0, CAPTURE_AT_END, bpf_ktime_get_ns());
	scratch->capture.operand = BPF_CORE_READ(task, exit_code);
	send();
	return 1;
}

/* The kernel lends its helpers for reading memory only to programs with a licence that the GPL accepts. */
char sampler_license[] SEC("license") = "Dual MIT/GPL";
