/* Lets a child run only where a CPU has nothing else to do, for a while. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* It does nothing, and returns false, unless we could take it back: that needs CAP_SYS_NICE. */
bool idle_priority_enter(pid_t child);
void idle_priority_leave(pid_t child);
