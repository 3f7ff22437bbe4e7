#include "host/record/targets/exclusion.h"

#include "host/arch/arch.h"
#include "host/base/scoped.h"
#include "host/system/hypervisors.h"

#include <sys/syscall.h>

static bool is_counted_by_pmu(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
}

/* Of the software events, only the clocks interrupt a guest. */
static bool is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static bool may_sample_kernel(void)
{
	struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, sizeof(attr), PERF_COUNT_SW_DUMMY,
					.disabled = 1 };
	SCOPED(fd_release) int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd >= 0;
}

static bool wants_guests_user_time(const struct perf_event_attr *attr)
{
	return is_clock(attr) && attr->exclude_kernel && !attr->exclude_guest && host_has_kvm();
}

struct perf_event_attr exclusion_widen(const struct perf_event_attr *attr)
{
	struct perf_event_attr wide = *attr;

	if (wants_guests_user_time(attr) && may_sample_kernel())
		wide.exclude_kernel = wide.exclude_hv = 0;
	if (!is_counted_by_pmu(attr))
		wide.exclude_guest = 0;
	return wide;
}

bool exclusion_drops(const struct record *sample, bool in_user)
{
	const struct perf_event_attr *attr = &sample->event->attr;

	if (cpumode_is_guest(record_cpumode(sample)) ? attr->exclude_guest : attr->exclude_host)
		return true;
	return is_clock(attr) && (in_user ? attr->exclude_user : attr->exclude_kernel);
}

void exclusion_warn(const struct event *event, const struct warnings *warnings)
{
	const struct perf_event_attr *attr = &event->attr;

	if (wants_guests_user_time(attr) && !may_sample_kernel())
		warnings_add(
			warnings,
			"%s will have no samples of guests: those come through the host's kernel, which this "
			"user may not sample. Run as root (sudo)",
			event->name);
	if (is_counted_by_pmu(attr) && attr->precise_ip && !attr->exclude_guest && host_has_kvm())
		warnings_add(warnings,
			     "%s will have no samples of guests, since precise events do not see them. Leave "
			     "out the p",
			     event->name);
}

bool exclusion_blocks_vms(const struct perf_event_attr *attr)
{
	for (const char *const *module = arch_running()->kvm_modules; module && *module; module++) {
		if (is_counted_by_pmu(attr) && !attr->exclude_guest && kvm_mediates_pmu(*module))
			return true;
	}
	return false;
}
