/*
 * Gives guests' samples their stacks. Its thread reads the BPF program's captures as they come, so that even
 * a brief process is seen, and pairs each with its sample.
 */
#pragma once

#include "guest/capture/capture.h"
#include "guest/linux/kernel_info.h"
#include "host/names/sources.h"
#include "host/record/drop_tally.h"
#include "host/record/stack_source.h"

struct sampler;

/* Borrows @sources and @drops. The error says what the host lacks. */
struct error *sampler_create(const struct sampler_settings *settings, const struct symbol_sources *sources,
			     struct drop_tally *drops, struct sampler **ret);
/* Returns false, and frees nothing, if a thread is still looking for a file. */
bool sampler_destroy(struct sampler *sampler);

struct stack_source *sampler_source(struct sampler *sampler);

/* From any thread. With NULL @info, the VM's kernel has gone. */
struct error *sampler_update_guest(struct sampler *sampler, int32_t pid, struct linux_kernel_info *info);
