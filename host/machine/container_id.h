/* The container that a cgroup's path stands for. */
#pragma once

/* The id of the innermost one, or NULL. The caller frees it. */
char *container_id_in(const char *cgroup);
