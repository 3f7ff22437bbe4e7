/* The cgroup that a VM's manager makes for it, and in which it puts the processes that serve that VM. */
#pragma once

#include <stdint.h>

/*
 * The path of the VM's cgroup that the text of a /proc/PID/cgroup lies in, or NULL. A cgroup that is not
 * known to be one VM's, such as a login session's, gives NULL. The caller frees it.
 */
char *vm_cgroup_parse(const char *memberships);
char *vm_cgroup_of(int32_t pid);
