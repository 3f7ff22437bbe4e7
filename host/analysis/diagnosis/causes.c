#include "host/analysis/diagnosis/causes.h"

#include "host/analysis/exits/disk_rows.h"
#include "host/base/text.h"

#include <inttypes.h>

#define LEAST_SHARE 0.10
#define LEAST_QUEUE_SHARE 0.20
#define EXITS_A_HALT 40
#define SLOW_REQUEST_NS 2000000

struct examination {
	const struct pipeline *pipeline;
	const struct vm_costs *vm;
	const struct vcpu_row *vcpus; /* All zeros without exits. */
	GArray *findings;
	double elapsed_ns;
	double wanted_ns; /* The time for which its vCPUs had work, or one vCPU's whole time if that is more.
			   */
	bool has_paging;
	double code_in_exits_ns; /* Of its busiest task's time: what another finding has taken. */
	double charged_to_halts; /* The share of its switching and MSR exits that a finding has taken. */
	double stalled_holders_ns; /* Of the waits for a host CPU: what another finding has taken. */
};

#define WORDS(examination, ...) names_format((examination)->pipeline->names, __VA_ARGS__)

static bool add_finding(const struct examination *examination, const char *cause, double share,
			const char *evidence, const char *remedy)
{
	struct finding finding = {
		examination->vm->vm, examination->vm->vm->label, cause, MIN(share, 1), evidence, remedy
	};

	g_array_append_vals(examination->findings, &finding, share >= LEAST_SHARE);
	return share >= LEAST_SHARE;
}

static double per_second(const struct examination *examination, uint64_t count)
{
	return (double)count * 1e9 / examination->elapsed_ns;
}

/* As " Most is dd's, in read." for a ranking by who and function. Empty if that is. */
static const char *name_first(const struct examination *examination, const char *lead,
			      const struct ranking *ranking)
{
	const struct ranking *who = ranking_first(ranking), *function = ranking_first(who);

	if (!who->name)
		return "";
	return function->name ? WORDS(examination, " %s %s, in %s.", lead, who->name, function->name)
			      : WORDS(examination, " %s %s.", lead, who->name);
}

static bool is_recorder(const struct named_preemptor *preemptor)
{
	return preemptor->kind == PREEMPTOR_TASK && g_str_has_prefix(preemptor->name, "kvmprof");
}

uint64_t causes_behind_recorder_ns(const struct vcpu_row *vcpus)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < vcpus->preemptors->len; i++) {
		const struct named_preemptor *preemptor =
			&g_array_index(vcpus->preemptors, struct named_preemptor, i);
		ns += is_recorder(preemptor) ? preemptor->ns : 0;
	}
	return ns;
}

/* The others that had the vCPUs' host CPUs. A CPU that is waking up is none. */
struct competitors {
	double ns;
	const struct named_preemptor *first; /* Or NULL. */
	double first_ns; /* With its namesakes, like the next. */
	const char *first_name;
};

static struct competitors find_competitors(const struct examination *examination)
{
	const GArray *all = examination->vcpus->preemptors;
	SCOPED(ranking_deinit) struct ranking by_name = { 0 };
	struct competitors found = { 0 };

	for (size_t i = 0; all && i < all->len; i++) {
		const struct named_preemptor *one = &g_array_index(all, struct named_preemptor, i);
		if (one->kind != PREEMPTOR_IDLE && !is_recorder(one))
			ranking_add(&by_name, (const char *[]){ one->name, NULL }, (double)one->ns, 1);
	}
	const struct ranking *first = ranking_first(&by_name);
	for (size_t i = 0; all && first->name && !found.first; i++) {
		if (g_array_index(all, struct named_preemptor, i).name == first->name)
			found.first = &g_array_index(all, struct named_preemptor, i);
	}
	found.ns = by_name.ns;
	found.first_ns = found.first ? first->ns : found.ns;
	found.first_name = !found.first	      ? "tasks that are not known"
			   : first->count > 1 ? WORDS(examination, "%s (pid %d and %" PRIu64 " more)",
						      first->name, found.first->pid, first->count - 1)
					      : vcpu_row_name_preemptor(examination->vcpus, found.first,
									examination->pipeline);
	return found;
}

static void examine_lock_holders(struct examination *examination)
{
	const struct vm_costs *vm = examination->vm;
	struct competitors others = find_competitors(examination);
	bool is_throttled = (double)examination->vcpus->ns[STATE_THROTTLED] > others.ns;

	if (!vm->stalls.ns || (!is_throttled && !others.ns))
		return;
	const char *evidence =
		WORDS(examination,
		      "Its kernel waited %s for spinning locks while another of its vCPUs was stopped in the "
		      "kernel, most often in %s, %s %s.%s",
		      text_duration((uint64_t)vm->stalls.ns).text, ranking_first(&vm->holders)->name,
		      is_throttled ? "by" : "behind", is_throttled ? "its CPU quota" : others.first_name,
		      name_first(examination, "Most of the waiting was by", &vm->stalls));
	if (add_finding(examination, "lock-holder-preemption",
			(vm->stalls.ns + vm->holders.ns) / examination->wanted_ns, evidence,
			"Give each vCPU a host CPU of its own, as with libvirt's <vcpupin>, or give the VM "
			"fewer vCPUs."))
		examination->stalled_holders_ns = is_throttled ? 0 : vm->holders.ns;
}

static void examine_contention(const struct examination *examination)
{
	struct competitors others = find_competitors(examination);
	const struct named_preemptor *first = others.first;
	bool is_own = first && first->kind == PREEMPTOR_VM && first->name == examination->vm->vm->label;

	if (!others.ns)
		return;
	add_finding(examination, "host-cpu-contention",
		    (others.ns - examination->stalled_holders_ns) / examination->wanted_ns,
		    WORDS(examination,
			  "Its vCPUs could run but had no host CPU for %s, %.0f%% of it behind %s.%s",
			  text_duration((uint64_t)others.ns).text, 100 * others.first_ns / others.ns,
			  others.first_name,
			  examination->vcpus->knows_quotas
				  ? ""
				  : " The recording has no quotas, so some of it may be throttling."),
		    is_own  ? "Let the VM use more host CPUs, or give it fewer vCPUs."
		    : first ? WORDS(examination, "Move or limit %s, or give the VM host CPUs of its own.",
				    first->name)
			    : "Give the VM host CPUs of its own.");
}

static void examine_quota(const struct examination *examination)
{
	const struct quota_cgroup *cgroup = examination->vcpus->throttler;
	uint64_t ns = examination->vcpus->ns[STATE_THROTTLED];

	add_finding(
		examination, "cpu-quota", (double)ns / examination->wanted_ns,
		cgroup ? WORDS(examination,
			       "Its vCPUs were throttled for %s by the cgroup %s, which has %s in each %s.",
			       text_duration(ns).text, cgroup->path, text_duration(cgroup->quota_ns).text,
			       text_duration(cgroup->period_ns).text)
		       : WORDS(examination,
			       "Its vCPUs could run for %s while their host CPUs idled, as under a cgroup's "
			       "quota.",
			       text_duration(ns).text),
		"Raise that cgroup's cpu.max, or libvirt's <quota>.");
}

/* A fault's exit holds the sleep for its page, unless KVM lets the guest run on. So the two overlap. */
static void examine_paging(struct examination *examination)
{
	const struct ranking *faults = &examination->vm->memory_faults;
	const struct ranking *who = examination->vm->waits[WAITS_FOR_PAGING].ns
					    ? &examination->vm->waits[WAITS_FOR_PAGING]
					    : &examination->vm->faulters;
	uint64_t ns = examination->vcpus->ns[STATE_PAGING];

	examination->has_paging =
		(double)ns >= LEAST_SHARE * examination->wanted_ns &&
		add_finding(examination, "host-paging", MAX((double)ns, faults->ns) / examination->wanted_ns,
			    WORDS(examination,
				  "Its vCPUs slept for %s while the host fetched pages of its RAM, from "
				  "swap, a file or userfaultfd. "
				  "They made %.0f faults a second.%s",
				  text_duration(ns).text, per_second(examination, faults->count),
				  name_first(examination, "Most were met by", who)),
			    "Keep its RAM resident: raise its cgroup's memory limit, free memory on the "
			    "host, or lock it with libvirt's <locked/>.");
}

/*
 * Each halt also costs the guest a pass through its scheduler and its idle loop, and the MSR writes that set
 * timers and wake vCPUs. Those have other causes too, so a halt is charged no more than some exits take on
 * this host.
 */
static void examine_halts(struct examination *examination)
{
	const struct vm_costs *vm = examination->vm;
	const struct vcpu_row *vcpus = examination->vcpus;
	double exit_ns = vm->msr_exits.ns / (double)MAX(vm->msr_exits.count, 1);
	double around_ns = vm->msr_exits.ns + vm->idle_task_ns + vm->switching.ns,
	       charged_ns = MIN(around_ns, EXITS_A_HALT * exit_ns * (double)vcpus->short_halts);

	if (vcpu_row_has_halt_storm(vcpus) &&
	    add_finding(examination, "halt-storm",
			((double)vcpus->short_halts_ns + charged_ns) / examination->wanted_ns,
			WORDS(examination,
			      "Its vCPUs halted and woke again %.0f times a second, after %s on average.%s",
			      per_second(examination, vcpus->short_halts),
			      text_duration(vcpus->short_halts_ns / vcpus->short_halts).text,
			      name_first(examination, "Between them ran mostly", &vm->code)),
			"Make that code sleep or hand over less often, or let the guest poll before it "
			"halts, with cpuidle-haltpoll."))
		examination->charged_to_halts = around_ns ? charged_ns / around_ns : 0;
}

/* The CPU's own time for leaving and entering the guest is sampled in the function that exits. */
static void examine_exits(struct examination *examination, const struct ranking *exits, const char *remedy)
{
	const struct ranking *kind = ranking_first(exits), *who = ranking_first(kind),
			     *code = &examination->vm->code;
	double in_guest_ns =
		CLAMP(ranking_part(ranking_part(code, who->name), ranking_first(who)->name)->ns, 0, kind->ns);

	if (kind->ns < LEAST_SHARE * examination->wanted_ns)
		return;
	add_finding(examination, "exit-storm", (kind->ns + in_guest_ns) / examination->wanted_ns,
		    WORDS(examination, "The host handled %.0f %s a second, which took %s each.%s",
			  per_second(examination, kind->count), kind->name,
			  text_duration((uint64_t)kind->ns / kind->count).text,
			  name_first(examination, "Most came from", kind)),
		    remedy);
	examination->code_in_exits_ns += who->name == ranking_first(code)->name ? in_guest_ns : 0;
}

static void examine_disk(const struct examination *examination, const struct disk_row *disk)
{
	const struct ranking *waits = &examination->vm->waits[WAITS_FOR_DISK];
	const struct disk_counters *gained = &disk->gained;
	uint64_t busy_ns = disk_sum(gained->busy_ns), latency_ns = disk_row_mean_latency_ns(disk);
	double share = (double)busy_ns / (double)disk->elapsed_ns,
	       waited = waits->ns / examination->elapsed_ns;
	g_autofree char *limits = disk_row_limits(disk),
			*bytes = g_format_size((guint64)MIN(disk_row_rate(disk, disk_sum(gained->bytes)),
							    (double)INT64_MAX));
	bool is_limited = disk->limited_ns > busy_ns / 2;
	const char *evidence =
		WORDS(examination, "Its disk %s served %.0f requests and %s a second, in %s each%s%s.%s",
		      gained->name, disk_row_rate(disk, disk_sum(gained->requests)), bytes,
		      text_duration(latency_ns).text,
		      is_limited ? ", at its limit of "
		      : *limits	 ? ", below its limit of "
				 : ", and has no limit in libvirt",
		      limits,
		      waits->ns ? name_first(examination, "Most of the waiting for disks was by", waits)
		      : examination->vm->has_waits
			      ? " No thread was seen blocked on it, so its I/O may be asynchronous."
			      : "");

	share = waited >= LEAST_SHARE ? MIN(share, waited) : share;
	if (is_limited)
		add_finding(examination, "disk-throttle", share, evidence,
			    WORDS(examination,
				  "Raise the limit of %s with virsh blkdeviotune, or make the guest use that "
				  "disk less.",
				  gained->name));
	else
		add_finding(
			examination, "disk-latency", share, evidence,
			latency_ns >= SLOW_REQUEST_NS
				? WORDS(examination,
					"Look at the host's storage behind %s and at what else uses it, or "
					"move the disk to faster storage.",
					gained->name)
				: "Make the guest's requests fewer and larger, or issue several at once.");
}

static void examine_disks(const struct examination *examination, const GArray *disks)
{
	const struct ranking *waits = &examination->vm->waits[WAITS_FOR_DISK];
	guint before = examination->findings->len;
	bool has_counters = false;

	for (size_t i = 0; i < disks->len; i++) {
		const struct disk_row *disk = &g_array_index(disks, struct disk_row, i);
		has_counters |= disk->vm == examination->vm->vm;
		if (disk->vm == examination->vm->vm)
			examine_disk(examination, disk);
	}
	if (examination->findings->len == before)
		add_finding(
			examination, "disk-wait", waits->ns / examination->elapsed_ns,
			WORDS(examination, "Its threads waited %s for disks%s.%s",
			      text_duration((uint64_t)waits->ns).text,
			      has_counters ? ", though the host finished few requests or did so quickly" : "",
			      name_first(examination, "Most of that was by", waits)),
			has_counters ? "Look for a request that hangs, or a limit inside the guest. kvmprof "
				       "ps --stacks shows where they wait."
				     : "Look at the limits and the latency of the storage behind its disks.");
}

static void examine_queue(const struct examination *examination)
{
	const struct ranking *queue = &examination->vm->waits[WAITS_FOR_VCPU];
	double share = queue->ns / (queue->ns + examination->wanted_ns);

	if (share >= LEAST_QUEUE_SHARE)
		add_finding(examination, "guest-cpu-queue", share,
			    WORDS(examination,
				  "On average %.1f of its threads could run but had no vCPU.%s%s",
				  queue->ns / examination->elapsed_ns,
				  name_first(examination, "Most of the waiting was by", queue),
				  name_first(examination, "The vCPUs ran mostly", &examination->vm->code)),
			    "Give the VM more vCPUs, or run fewer busy threads in it.");
}

/* Code is what is left when nothing is in the way, so its share is of all the time, waiting included. */
static void examine_code(const struct examination *examination)
{
	const struct vm_costs *vm = examination->vm;
	const struct ranking *who = ranking_first(&vm->code), *function = ranking_first(who);
	double ns = who->ns - examination->code_in_exits_ns -
		    examination->charged_to_halts * ranking_part(&vm->switching, who->name)->ns;

	if (function->name)
		add_finding(examination, "guest-code",
			    ns / (examination->wanted_ns + vm->waits[WAITS_FOR_VCPU].ns +
				  vm->waits[WAITS_FOR_DISK].ns),
			    WORDS(examination, "Its vCPUs ran %s for %s, %.0f%% of it in %s.", who->name,
				  text_duration((uint64_t)who->ns).text, 100 * function->ns / who->ns,
				  function->name),
			    "This is the guest's own work. kvmprof report -g shows its stacks.");
}

static double find_wanted_ns(const struct vm_costs *vm, uint64_t elapsed_ns)
{
	const struct vcpu_row *row = vm->vcpus;
	double ns = vm->code.ns + vm->idle_task_ns;

	if (row && row->ns[STATE_GUEST])
		ns = (double)(row->elapsed_ns - row->ns[STATE_HALTED] - row->ns[STATE_POLLING] -
			      row->ns[STATE_STOPPED] - row->ns[STATE_UNKNOWN] + row->short_halts_ns) +
		     vm->halted_stalls_ns;
	return MAX(ns, (double)elapsed_ns);
}

void causes_examine(const struct pipeline *pipeline, const struct vm_costs *vm, const GArray *disks,
		    uint64_t elapsed_ns, GArray *findings)
{
	static const struct vcpu_row no_vcpus;
	struct examination examination = { pipeline,
					   vm,
					   vm->vcpus ? vm->vcpus : &no_vcpus,
					   findings,
					   (double)elapsed_ns,
					   find_wanted_ns(vm, elapsed_ns) };

	examine_lock_holders(&examination);
	examine_contention(&examination);
	examine_quota(&examination);
	examine_paging(&examination);
	examine_halts(&examination);
	examine_exits(&examination, &vm->exits,
		      "Make that code do it less often, or use a paravirtual device. kvmprof stat report -g "
		      "shows its stacks.");
	if (examination.charged_to_halts < 0.5)
		examine_exits(&examination, &vm->msr_exits,
			      "Make that code do it less often. For timers and IPIs, enable APICv or AVIC. "
			      "kvmprof stat report -g shows its stacks.");
	if (!examination.has_paging)
		examine_exits(&examination, &vm->memory_faults,
			      "The host is mapping the guest's RAM, as at its first use or during a "
			      "migration. Preallocate it, or use huge pages.");
	/* In a VM that is paused, every thread seems to wait. */
	if (!vcpu_row_is_paused(examination.vcpus)) {
		examine_disks(&examination, disks);
		examine_queue(&examination);
	}
	examine_code(&examination);
}
