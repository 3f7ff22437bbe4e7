/*
 * Does for the host's Python processes what a worker does for a guest's. It is a thread of the recorder's,
 * since it must read those processes, and is left behind if one of their files makes it hang.
 */
#pragma once

#include "guest/capture/capture.h"
#include "guest/worker/messages.h"

enum {
	/* Beside those of enum result_kind: u32 pid and tid, then the words of a user stack that ends with
	 * its task. */
	RESULT_USER_CHAIN = 1000
};

struct python_thread;

struct python_thread *python_thread_create(void);
void python_thread_destroy(struct python_thread *thread);

/* One with no flags only has its process looked at. Returns false if there is no room. */
bool python_thread_add(struct python_thread *thread, const struct capture *capture);
/* The messages since the last call. */
GByteArray *python_thread_receive(struct python_thread *thread);
bool python_thread_is_idle(struct python_thread *thread);
