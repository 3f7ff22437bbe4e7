/* Writes the records for the BPF programs that the host had loaded before the recording started. */
#pragma once

#include "host/perfdata/record.h"

void synthesize_bpf_programs(const struct event *event, GByteArray *out);
