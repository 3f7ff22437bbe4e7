/* Threads that take no signal: the recorder blocks some in order to read them, perhaps only later. */
#pragma once

#include <glib.h>

/* Like g_thread_try_new(). */
GThread *thread_try_start(const char *name, GThreadFunc function, void *context, GError **error);

/* Like g_thread_new(), which aborts if no thread can start. */
GThread *thread_start(const char *name, GThreadFunc function, void *context);
