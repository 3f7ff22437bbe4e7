/* The BPF program that captures guests' stacks, loaded into the kernel. */
#pragma once

#include "guest/linux/insides.h"
#include "guest/stacks/capture.h"
#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct probe;

/* @capture is valid during the call. Its pieces' bytes follow it. */
typedef void capture_sink(void *context, const struct capture *capture);

/* The error says what the host lacks. */
struct error *probe_create(enum sampler_mode mode, bool only_known, capture_sink *sink, void *context,
			   struct probe **ret);
void probe_destroy(struct probe *probe);
DEFINE_RELEASE(probe)

/* It runs for as long as the perf event @fd is open. */
struct error *probe_attach(const struct probe *probe, int fd);

/* Hands what has been captured to the sink. */
void probe_drain(const struct probe *probe);

/* Thread-safe. @areas holds struct cpu_area. */
void probe_describe_guest(const struct probe *probe, int32_t pid, const struct guest_settings *settings,
			  const GArray *areas);
void probe_forget_guest(const struct probe *probe, int32_t pid, const GArray *areas);
