/* Writes the paths of only those cgroups that samples were taken in. The others name other tenants' VMs. */
#pragma once

#include "host/perfdata/record.h"

struct cgroup_names;

/* The paths will be records of @event. */
struct cgroup_names *cgroup_names_create(const struct event *event);
void cgroup_names_destroy(struct cgroup_names *names);

void cgroup_names_add(struct cgroup_names *names, const struct cgroup_record *cgroup);
void cgroup_names_use(struct cgroup_names *names, uint64_t id);

/* Appends a record for each cgroup that has been used for the first time. */
void cgroup_names_end_drain(struct cgroup_names *names, GByteArray *out);
