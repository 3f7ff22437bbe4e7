/* A thread that takes a stage of its creator's work to another CPU. It takes no signal. */
#pragma once

#include <glib.h>

/* NULL if no thread can start. */
GThread *helper_thread_start(const char *name, GThreadFunc function, void *context);
