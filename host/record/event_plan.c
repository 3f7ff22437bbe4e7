#include "host/record/event_plan.h"

#include "host/arch/arch.h"
#include "host/exits/exit_counts.h"
#include "host/exits/traces.h"
#include "host/perfdata/event_names.h"
#include "host/perfdata/guest_waits.h"
#include "host/perfdata/record_encode.h"
#include "host/record/targets/exclusion.h"
#include "host/system/hypervisors.h"
#include "host/system/procfs.h"
#include "host/system/tracefs.h"

#include <inttypes.h>
#include <sys/syscall.h>
#include <time.h>

#define DEFAULT_BRANCH_EVENT "cycles" /* Only a hardware event can record branches. */

enum {
	DEFAULT_FREQUENCY_HZ = 999,
	MOST_SAMPLES_A_SECOND = 256 * 99, /* By default, of all vCPUs together. */
};

/* :P is left to settle_modifiers(). */
static bool apply_modifiers(const char *modifiers, struct perf_event_attr *attr)
{
	bool user = strchr(modifiers, 'u'), kernel = strchr(modifiers, 'k');
	bool guest = strchr(modifiers, 'G'), host = strchr(modifiers, 'H');

	attr->exclude_user = kernel && !user;
	attr->exclude_kernel = attr->exclude_hv = user && !kernel;
	attr->exclude_host = guest && !host;
	attr->exclude_guest = host && !guest;
	for (const char *at = modifiers; *at; at++)
		attr->precise_ip += *at == 'p' && attr->precise_ip < 3;
	return !modifiers[strspn(modifiers, "ukGHpP")];
}

static bool parse_raw(const char *name, struct perf_event_attr *attr)
{
	guint64 config;

	if (*name != 'r' || !g_ascii_string_to_unsigned(name + 1, 16, 0, UINT64_MAX, &config, NULL))
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = config;
	return true;
}

static struct error *add_tracepoints(const char *system, const char *pattern, struct event_list *events)
{
	g_autoptr(GPtrArray) names = NULL;

	TRY(tracefs_match(system, pattern, &names));
	for (size_t i = 0; i < names->len; i++) {
		uint64_t id = 0;
		TRY(tracefs_id(names->pdata[i], &id));
		event_rename(event_list_add(events, &(struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
									       .config = id }),
			     names->pdata[i]);
	}
	return NULL;
}

static struct error *add_event(const char *spelling, struct event_list *events)
{
	g_auto(GStrv) parts = g_strsplit(spelling, ":", 2);
	struct perf_event_attr attr = { 0 };
	bool counter = parts[0] && (event_name_to_attr(parts[0], &attr) || parse_raw(parts[0], &attr));

	if (!counter && parts[0] && parts[1] && !strchr(spelling, '/'))
		return add_tracepoints(parts[0], parts[1], events);
	if (!counter)
		return error_new("unknown. Give a name such as cpu-clock, page-faults or cycles, rNNN for a "
				 "raw event, or "
				 "a tracepoint such as kvm:kvm_exit");
	if (parts[1] && !apply_modifiers(parts[1], &attr))
		return error_new("the modifiers are u, k, G, H, p and P");
	event_rename(event_list_add(events, &attr), spelling);
	return NULL;
}

static uint64_t allowed_frequency(uint64_t wanted_hz, const struct warnings *warnings)
{
	g_autofree char *text = procfs_read(NULL, "/proc/sys/kernel/perf_event_max_sample_rate");
	uint64_t limit_hz = text ? g_ascii_strtoull(text, NULL, 10) : 0;

	if (!limit_hz || wanted_hz <= limit_hz)
		return wanted_hz;
	warnings_add(warnings, "sampling at %" PRIu64 " Hz, the limit in kernel.perf_event_max_sample_rate",
		     limit_hz);
	return limit_hz;
}

/* All of these stay out of step with the kernel's ticks. */
static uint64_t choose_frequency(const struct sampling *sampling, const struct warnings *warnings)
{
	static const uint64_t lower_hz[] = { 499, 299, 199, 99, 49, 19 };
	uint64_t usual_hz = sampling->default_hz ? sampling->default_hz : DEFAULT_FREQUENCY_HZ, hz = usual_hz;

	if (sampling->frequency_hz)
		return sampling->frequency_hz;
	for (size_t i = 0; i < G_N_ELEMENTS(lower_hz) && hz * sampling->vcpus > MOST_SAMPLES_A_SECOND; i++)
		hz = MIN(hz, lower_hz[i]);
	if (hz < usual_hz && !sampling->no_default_event)
		warnings_add(warnings,
			     "sampling at %" PRIu64 " Hz, since there are %zu vCPUs; -F sets the rate", hz,
			     sampling->vcpus);
	return hz;
}

static void ask_for_stacks(struct perf_event_attr *attr, const struct sampling *sampling)
{
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	switch (sampling->user_stacks) {
	case USER_STACKS_BY_FRAMES:
		attr->sample_regs_user = arch_running()->perf_leaf_registers;
		break;
	case USER_STACKS_BY_DWARF:
		attr->sample_type |= PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = arch_running()->perf_unwinding_registers;
		attr->sample_stack_user = sampling->stack_copy_size;
		attr->exclude_callchain_user = 1;
		break;
	case USER_STACKS_BY_LBR:
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS |
					   PERF_SAMPLE_BRANCH_HW_INDEX;
		break;
	}
	attr->sample_type |= attr->sample_regs_user ? PERF_SAMPLE_REGS_USER : 0;
}

static void ask_for_fields(struct perf_event_attr *attr, const struct sampling *sampling)
{
	attr->branch_sample_type = sampling->branch_kinds;
	if (sampling->stacks)
		ask_for_stacks(attr, sampling);
	attr->sample_type |= attr->branch_sample_type ? PERF_SAMPLE_BRANCH_STACK : 0;
	attr->sample_type |= sampling->data ? PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC : 0;
	attr->sample_type |= sampling->physical_data ? PERF_SAMPLE_PHYS_ADDR : 0;
	attr->sample_type |= sampling->data_page_size ? PERF_SAMPLE_DATA_PAGE_SIZE : 0;
	attr->sample_type |= sampling->weight ? PERF_SAMPLE_WEIGHT : 0;
	attr->sample_type |= sampling->cgroups ? PERF_SAMPLE_CGROUP : 0;
}

/* --exits has switch records of its own, for all CPUs. */
static void ask_for_records(struct perf_event_attr *attr, const struct sampling *sampling)
{
	attr->mmap = attr->mmap2 = attr->build_id = attr->comm = attr->comm_exec = attr->task = 1;
	attr->ksymbol = attr->bpf_event = attr->text_poke = 1;
	attr->mmap_data = sampling->data || sampling->stack_copy_size; /* perf unwinds only with these. */
	attr->context_switch = sampling->switches && !sampling->exits;
	attr->namespaces = sampling->namespaces;
	attr->cgroup = sampling->cgroups;
}

static void complete(struct event *event, const struct sampling *sampling, uint64_t frequency_hz,
		     bool several)
{
	struct perf_event_attr *attr = &event->attr;
	bool tracepoint = attr->type == PERF_TYPE_TRACEPOINT;

	attr->size = sizeof(*attr);
	attr->freq = !sampling->period && (!tracepoint || sampling->frequency_hz);
	attr->sample_period = attr->freq ? frequency_hz : MAX(sampling->period, 1);
	attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	/* Asked for the period, the kernel samples every hit of a software event, whatever -c says. */
	attr->sample_type |= attr->freq || attr->sample_period == 1 ? PERF_SAMPLE_PERIOD : 0;
	attr->sample_type |= several ? PERF_SAMPLE_IDENTIFIER : 0;
	ask_for_fields(attr, sampling);
	attr->sample_type |= tracepoint ? PERF_SAMPLE_RAW : 0;
	attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
	attr->exclude_host |= sampling->skip_host;
	attr->exclude_guest |= sampling->skip_guests;
	attr->disabled = attr->sample_id_all = attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

static unsigned highest_precision(const struct perf_event_attr *attr)
{
	struct perf_event_attr trial = { attr->type,
					 sizeof(trial),
					 attr->config,
					 .sample_period = attr->sample_period,
					 .disabled = 1,
					 .exclude_user = attr->exclude_user,
					 .exclude_kernel = attr->exclude_kernel,
					 .exclude_hv = attr->exclude_hv,
					 .freq = attr->freq,
					 .exclude_guest = attr->exclude_guest };

	for (trial.precise_ip = attr->type == PERF_TYPE_SOFTWARE ? 0 : 3; trial.precise_ip;
	     trial.precise_ip--) {
		SCOPED(fd_release)
		int fd = (int)syscall(SYS_perf_event_open, &trial, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
		if (fd >= 0)
			break;
	}
	return trial.precise_ip;
}

/* Precise events see no guests, so :P is precise only where those do not matter. */
static struct error *settle_modifiers(struct event *event, const struct warnings *warnings)
{
	struct perf_event_attr *attr = &event->attr;
	const char *modifiers = attr->type == PERF_TYPE_TRACEPOINT ? NULL : strchr(event->name, ':');

	if (attr->exclude_host && attr->exclude_guest)
		return error_new("event \"%s\": with these flags it leaves out both the host and the guests",
				 event->name);
	if (exclusion_blocks_vms(attr))
		return error_new(
			"event \"%s\": KVM has enable_mediated_pmu, so no VM could start while it counts "
			"guests. Add :H to count only the host, or leave -e out to use cpu-clock",
			event->name);
	if (modifiers && strchr(modifiers, 'P') && (attr->exclude_guest || !host_has_kvm()))
		attr->precise_ip = highest_precision(attr);
	exclusion_warn(event, warnings);
	return NULL;
}

static struct event *add_dummy(struct event_list *events, const char *name)
{
	struct event *event =
		event_list_add(events, &(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
								  .config = PERF_COUNT_SW_DUMMY });

	event_rename(event, name);
	event->is_host_wide = true;
	return event;
}

/* Each architecture has only some of these. Who wakes a vCPU, and who keeps it waiting, lies outside any
 * target. */
static struct error *add_exit_events(const struct sampling *sampling, struct event_list *events)
{
	uint32_t first = events->events->len;

	if (!host_has_kvm())
		return error_new("this host has no KVM, so no exits to record: load kvm_intel or kvm_amd");
	/* The first event also brings the target's threads and maps, so it must be enabled. */
	if (sampling->counted_ns && !first)
		add_dummy(events, "kvmprof:tasks")->is_host_wide = false;
	for (int kind = TRACE_EXIT; kind < TRACE_STACK; kind++) {
		const char *name = trace_name(arch_running()->exits, (enum trace_kind)kind);
		if (!name)
			continue;
		struct error *err = add_event(name, events);
		if (err && kind == TRACE_EXIT)
			return error_wrap(err, "exits need the tracepoint %s", name);
		if (error_discard(err))
			continue;
		struct event *event = event_list_at(events, events->events->len - 1);
		event->is_host_wide = kind == TRACE_WAKE || kind == TRACE_MIGRATE;
		event->is_counted = sampling->counted_ns && !event->is_host_wide;
		event->filter = kind == TRACE_FPU && !event->is_counted ? "load != 0" : NULL;
	}
	struct event *counts = sampling->counted_ns ? add_dummy(events, EXIT_COUNTS_EVENT) : NULL;
	add_dummy(events, "kvmprof:switches")->attr.context_switch = 1;
	struct event *stacks = sampling->exit_stacks ? add_dummy(events, EXIT_STACK_EVENT) : NULL;
	for (uint32_t i = first; i < events->events->len; i++) {
		complete(event_list_at(events, i), &(struct sampling){ .period = 1 }, 0, true);
		event_list_at(events, i)->is_auxiliary = true;
		event_list_at(events, i)->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	}
	if (stacks)
		stacks->attr.sample_type = MADE_SAMPLE_FIELDS;
	if (counts) {
		counts->attr.config = PERF_COUNT_SW_BPF_OUTPUT;
		counts->attr.sample_type |= PERF_SAMPLE_RAW;
	}
	return NULL;
}

struct event *event_plan_waits(struct event_list *events)
{
	struct event *event = add_dummy(events, WAITS_EVENT);

	complete(event, &(struct sampling){ .period = 1 }, 0, true);
	event->is_host_wide = false;
	event->is_auxiliary = true;
	event->attr.exclude_kernel = 1;
	event->attr.sample_type = MADE_SAMPLE_FIELDS | PERF_SAMPLE_PERIOD;
	event_lay_out(event);
	return event;
}

struct error *event_plan(const struct sampling *sampling, const struct warnings *warnings,
			 struct event_list *events)
{
	bool needs_pmu =
		sampling->branch_kinds || (sampling->stacks && sampling->user_stacks == USER_STACKS_BY_LBR);

	for (size_t i = 0; i < MAX(sampling->events->len, !sampling->no_default_event); i++) {
		g_auto(GStrv) spellings = g_strsplit(sampling->events->len ? sampling->events->pdata[i]
						     : needs_pmu	   ? DEFAULT_BRANCH_EVENT
									   : DEFAULT_EVENT,
						     ",", -1);
		for (char **spelling = spellings; *spelling; spelling++)
			TRY(error_wrap(add_event(g_strstrip(*spelling), events), "event \"%s\"", *spelling));
	}
	if (!events->events->len && !sampling->exits)
		return error_new("-e needs the name of an event");
	uint64_t frequency_hz =
		sampling->period ? 0 : allowed_frequency(choose_frequency(sampling, warnings), warnings);
	for (uint32_t i = 0; i < events->events->len; i++) {
		complete(event_list_at(events, i), sampling, frequency_hz,
			 events->events->len > 1 || sampling->exits || sampling->off_cpu);
		TRY(settle_modifiers(event_list_at(events, i), warnings));
	}
	if (sampling->exits)
		TRY(add_exit_events(sampling, events));
	if (sampling->off_cpu)
		event_plan_waits(events);
	ask_for_records(&event_list_at(events, 0)->attr, sampling);
	for (uint32_t i = 0; i < events->events->len; i++)
		event_lay_out(event_list_at(events, i));
	return NULL;
}
