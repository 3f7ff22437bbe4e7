#include "host/exits/vcpu_time.h"

#include "host/exits/exit_counts.h"

const struct vcpu_state_name vcpu_state_names[STATE_COUNT] = {
	{ "guest", "Guest", "Guest" },
	{ "kvm", "KVM", "KVM" },
	{ "hypervisor", "Hypervisor", "Hyperv" },
	{ "polling", "Polling", "Poll" },
	{ "halted", "Halted", "Halted" },
	{ "stopped", "Not run", "Stop" },
	{ "waiting", "Waiting", "Wait" },
	{ "throttled", "Throttled", "Throt" },
	{ "paging", "Paging", "Paging" },
	{ "unknown", "Unknown", "Unkn" },
};

/*
 * Without switch records a thread seems always to run. Without kvm_vcpu_wakeup, halt polling cannot be told
 * from the rest of a halt.
 */
static inline enum vcpu_state running_state(const struct vcpu_time *time, const struct traces *traces)
{
	if (time->phase == PHASE_UNSEEN || !traces->has[TRACE_ENTRY] || time->lacks_entries)
		return STATE_UNKNOWN;
	if (time->phase == PHASE_GUEST)
		return STATE_GUEST;
	if (time->in_halt && (!traces->has_switches || !traces->has[TRACE_HALT_END]))
		return STATE_HALTED;
	return time->phase == PHASE_KVM ? STATE_KVM : STATE_HYPERVISOR;
}

/* A guest that is told of an absent page runs other tasks, and halts if it has none. */
static bool awaits_page(const struct vcpu_time *time)
{
	return time->phase == PHASE_KVM && (time->in_fault || time->absent_pages);
}

G_GNUC_NO_INLINE static void add_time_off_cpu(struct vcpu_time *time, const struct traces *traces,
					      struct spent *spent)
{
	enum vcpu_state asleep = time->phase == PHASE_SIGNALLED			? STATE_STOPPED
				 : time->in_halt || time->phase == PHASE_UNSEEN ? STATE_HALTED
										: running_state(time, traces);

	time->absent_pages = spent->unknown_ns ? 0 : time->absent_pages;
	time->ns[awaits_page(time) ? STATE_PAGING : asleep] += spent->asleep_ns;
	time->ns[STATE_WAITING] += spent->waiting_ns;
	time->ns[STATE_THROTTLED] += spent->throttled_ns;
	time->ns[STATE_UNKNOWN] += spent->unknown_ns;
	time->held_ns += spent->held_ns;
	*spent = (struct spent){ 0 };
}

static inline void add_time(struct vcpu_time *time, const struct traces *traces, struct spent *spent)
{
	time->ns[running_state(time, traces)] += spent->running_ns;
	spent->running_ns = 0;
	if (spent->asleep_ns | spent->waiting_ns | spent->throttled_ns | spent->unknown_ns | spent->held_ns)
		add_time_off_cpu(time, traces, spent);
}

void vcpu_time_add(struct vcpu_time *time, const struct traces *traces, struct spent *spent)
{
	add_time(time, traces, spent);
}

/* kvm_vcpu_wakeup ends a halt and gives its length. The thread's running time within it was halt polling. */
static void end_halt(struct vcpu_time *time, const struct traces *traces, struct spent *spent,
		     struct trace trace)
{
	uint64_t off_cpu_ns = spent->asleep_ns + spent->waiting_ns + spent->throttled_ns + spent->unknown_ns +
			      spent->held_ns;
	uint64_t halt_ns = trace_get(trace, FIELD_NS),
		 ran_ns = MIN(spent->running_ns, halt_ns - MIN(halt_ns, off_cpu_ns));
	enum vcpu_state polling =
		!traces->has_switches && trace_get(trace, FIELD_FLAG) ? STATE_HALTED : STATE_POLLING;

	time->absent_pages = spent->unknown_ns ? 0 : time->absent_pages;
	time->ns[awaits_page(time) ? STATE_PAGING : polling] += ran_ns;
	time->ns[awaits_page(time) ? STATE_PAGING : STATE_HALTED] += spent->asleep_ns;
	spent->running_ns -= ran_ns;
	spent->asleep_ns = 0;
	time->in_halt = false;
}

void vcpu_time_step(struct vcpu_time *time, const struct traces *traces, struct spent *spent,
		    struct trace trace)
{
	enum trace_kind kind = trace.layout->kind;
	bool calls_kvm = kind == TRACE_FPU && trace_get(trace, FIELD_FLAG);

	/* The first event implies the phase before it, if switch records show that the thread ran. */
	if (time->phase == PHASE_UNSEEN && traces->has_switches)
		time->phase = kind == TRACE_EXIT ? PHASE_GUEST : calls_kvm ? PHASE_SIGNALLED : PHASE_KVM;
	if (kind == TRACE_EXIT || kind == TRACE_ENTRY)
		time->lacks_entries =
			kind == TRACE_EXIT && time->phase != PHASE_GUEST && time->phase != PHASE_UNSEEN;
	if (kind == TRACE_HALT_END)
		end_halt(time, traces, spent, trace);
	add_time(time, traces, spent);
	if (kind == TRACE_TO_HYPERVISOR)
		time->phase = (int32_t)trace_get(trace, FIELD_ERROR) < 0 ? PHASE_SIGNALLED : PHASE_HYPERVISOR;
	else
		time->phase = kind == TRACE_ENTRY ? PHASE_GUEST : PHASE_KVM;
	time->in_halt &= kind != TRACE_ENTRY;
	time->absent_pages += (kind == TRACE_PAGE_ABSENT) - (kind == TRACE_PAGE_READY && time->absent_pages);
}

void vcpu_time_repay(struct vcpu_time *time)
{
	for (int state = 0; state < STATE_COUNT; state++) {
		uint64_t ns = MIN(time->owed_ns[state], time->ns[STATE_GUEST]);
		time->ns[STATE_GUEST] -= ns;
		time->ns[state] += ns;
		time->owed_ns[state] = MIN(time->owed_ns[state] - ns, UINT64_C(1) << COUNTING_PERIOD_BITS);
	}
}

uint64_t vcpu_time_total(const struct vcpu_time *time)
{
	uint64_t total = 0;

	for (int state = 0; state < STATE_COUNT; state++)
		total += time->ns[state];
	return total;
}

bool vcpu_state_is_told(const struct traces *traces, enum vcpu_state state)
{
	switch (state) {
	case STATE_HYPERVISOR:
		return traces->has[TRACE_TO_HYPERVISOR];
	case STATE_POLLING:
		return traces->has[TRACE_HALT_END];
	case STATE_STOPPED:
	case STATE_WAITING:
	case STATE_THROTTLED:
	case STATE_PAGING:
		return traces->has_switches;
	default:
		return true;
	}
}
