/* Like describe.h, for what belongs to no process: the BPF programs that are loaded, and the cgroups. */
#pragma once

#include "host/perfdata/event.h"

void describe_bpf_programs(const struct event *event, GByteArray *out);
void describe_cgroups(const struct event *event, GByteArray *out);
