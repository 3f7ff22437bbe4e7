#include "guest/vm/disk_order.h"

enum {
	PATIENT_STACKS = 50000 /* At 16 KiB each, they still fit in the spool. */
};

size_t disk_order_next(const struct vm_state *vms, size_t count, bool is_ending)
{
	uint64_t most = is_ending ? 0 : PATIENT_STACKS;
	size_t busiest = count;

	for (size_t i = 0; i < count; i++) {
		if (vms[i].holds_disks || (is_ending && !vms[i].is_idle))
			return count;
		if (vms[i].waiting_stacks > most) {
			most = vms[i].waiting_stacks;
			busiest = i;
		}
	}
	return busiest;
}
