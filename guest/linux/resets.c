#include "guest/linux/resets.h"

#include "guest/arch/guest_arch.h"
#include "host/arch/arch.h"
#include "host/base/clock.h"

/* Samples that follow one another this closely are of one event, such as a reset or a CPU's start. */
#define EVENT_GAP_NS (SECOND_NS / 10)

bool address_shows_reset(struct kernel_extent kernel, uint64_t ip)
{
	const struct arch *arch = arch_running();

	return ip < guest_arch_native()->firmware_end ||
	       (arch_in_kernel_image(arch, ip) && !arch->kernel_lies_among_modules &&
		(ip < kernel.start_gva || ip >= kernel.end_gva));
}

void resets_confirm(struct resets *resets, struct kernel_extent kernel, uint64_t since_ns)
{
	resets->kernel = kernel;
	resets->since_ns = since_ns;
	for (size_t i = resets->count; i--;) {
		if (resets->runs[i].last_ns <= since_ns)
			resets->runs[i] = resets->runs[--resets->count];
	}
}

void resets_add_sample(struct resets *resets, uint64_t time_ns, uint64_t ip, bool is_firmware)
{
	if (!resets->kernel.end_gva || time_ns <= resets->since_ns ||
	    !(is_firmware || address_shows_reset(resets->kernel, ip)))
		return;
	for (struct foreign_run *run = resets->runs; run < resets->runs + resets->count; run++) {
		if (time_ns + EVENT_GAP_NS >= run->first_ns && time_ns <= run->last_ns + EVENT_GAP_NS) {
			*run = (struct foreign_run){ MIN(run->first_ns, time_ns),
						     MAX(run->last_ns, time_ns) };
			return;
		}
	}
	if (resets->count < MOST_RESET_EVENTS)
		resets->runs[resets->count++] = (struct foreign_run){ time_ns, time_ns };
}

uint64_t resets_take(struct resets *resets)
{
	uint64_t first_ns = UINT64_MAX;

	for (size_t i = 0; i < resets->count; i++)
		first_ns = MIN(first_ns, MAX(resets->runs[i].first_ns, resets->since_ns));
	resets->kernel = (struct kernel_extent){ 0 };
	resets->count = 0;
	return first_ns == UINT64_MAX ? 0 : first_ns;
}
