#include "host/system/idle_priority.h"

#include "host/system/capabilities.h"

#include <sched.h>
#include <sys/resource.h>

/* In a user namespace the capability is there, but does not raise a priority. */
static bool may_raise(pid_t child)
{
	int nice = getpriority(PRIO_PROCESS, (id_t)child);

	return capability_is_held(CAP_SYS_NICE) && !setpriority(PRIO_PROCESS, (id_t)child, nice - 1) &&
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
