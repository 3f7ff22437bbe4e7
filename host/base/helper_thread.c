#include "host/base/helper_thread.h"

#include <sched.h>
#include <signal.h>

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

/* The creator may yet block a signal in order to read it. */
GThread *helper_thread_start(const char *name, GThreadFunc function, void *context)
{
	struct start *start = g_memdup2(&(struct start){ function, context, sched_getcpu() }, sizeof(*start));
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	GThread *thread = g_thread_try_new(name, run, start, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!thread)
		g_free(start);
	return thread;
}
