#include "host/base/thread.h"

#include <signal.h>

GThread *thread_try_start(const char *name, GThreadFunc function, void *context, GError **error)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	GThread *thread = g_thread_try_new(name, function, context, error);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return thread;
}

GThread *thread_start(const char *name, GThreadFunc function, void *context)
{
	GError *error = NULL;
	GThread *thread = thread_try_start(name, function, context, &error);

	if (!thread)
		g_error("creating thread '%s': %s", name, error->message);
	return thread;
}
