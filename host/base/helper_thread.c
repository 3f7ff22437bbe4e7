#include "host/base/helper_thread.h"

#include "host/base/thread.h"

#include <sched.h>

struct start {
	GThreadFunc function;
	void *context;
	int creator_s_cpu;
};

/* Linux often wakes a thread on its waker's CPU, and in a VM nearly always. The two would then take turns. */
static void *run(void *pointer)
{
	g_autofree struct start *start = pointer;
	cpu_set_t cpus;

	if (!sched_getaffinity(0, sizeof(cpus), &cpus) && CPU_COUNT(&cpus) > 1) {
		CPU_CLR(start->creator_s_cpu, &cpus);
		sched_setaffinity(0, sizeof(cpus), &cpus);
	}
	return start->function(start->context);
}

GThread *helper_thread_start(const char *name, GThreadFunc function, void *context)
{
	struct start *start = g_memdup2(&(struct start){ function, context, sched_getcpu() }, sizeof(*start));
	GThread *thread = thread_try_start(name, run, start, NULL);

	if (!thread)
		g_free(start);
	return thread;
}
