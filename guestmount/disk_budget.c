#include "guestmount/disk_budget.h"

#include "host/base/clock.h"

#include <stdatomic.h>
#include <sys/mman.h>

struct disk_budget {
	uint64_t limit_ns;
	_Atomic uint64_t left_ns, taken_until_ns;
};

struct disk_budget *disk_budget_create(uint64_t limit_ns)
{
	struct disk_budget *budget =
		mmap(NULL, sizeof(*budget), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	g_assert(budget != MAP_FAILED);
	budget->left_ns = budget->limit_ns = limit_ns;
	return budget;
}

void disk_budget_destroy(struct disk_budget *budget)
{
	munmap(budget, sizeof(*budget));
}

uint64_t disk_budget_limit_ns(const struct disk_budget *budget)
{
	return budget->limit_ns;
}

struct error *disk_budget_explain_end(const struct disk_budget *budget)
{
	return error_new("the %g s for guests' disks ran out (raise --disk-time)",
			 (double)budget->limit_ns / SECOND_NS);
}

struct error *disk_budget_take(struct disk_budget *budget, uint64_t *ret_deadline_ns)
{
	uint64_t left_ns = atomic_exchange(&budget->left_ns, 0);

	if (!left_ns)
		return now_ns() < budget->taken_until_ns
			       ? error_new("an earlier period is still reading guests' disks")
			       : disk_budget_explain_end(budget);
	budget->taken_until_ns = *ret_deadline_ns = now_ns() + left_ns;
	return NULL;
}

void disk_budget_give_back(struct disk_budget *budget, uint64_t deadline_ns)
{
	budget->left_ns = time_until_ns(deadline_ns);
	budget->taken_until_ns = 0;
}
