#include "host/system/idle_priority.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* In a user namespace the capability is there, but does not raise a priority. */
static bool may_raise(pid_t child)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	int nice = getpriority(PRIO_PROCESS, (id_t)child);

	return !syscall(SYS_capget, &header, sets) && sets[0].effective & CAP_TO_MASK(CAP_SYS_NICE) &&
	       !setpriority(PRIO_PROCESS, (id_t)child, nice - 1) &&
	       !setpriority(PRIO_PROCESS, (id_t)child, nice);
}

bool idle_priority_enter(pid_t child)
{
	return sched_getscheduler(child) == SCHED_OTHER && may_raise(child) &&
	       !sched_setscheduler(child, SCHED_IDLE, &(struct sched_param){ 0 });
}

void idle_priority_leave(pid_t child)
{
	sched_setscheduler(child, SCHED_OTHER, &(struct sched_param){ 0 });
}
