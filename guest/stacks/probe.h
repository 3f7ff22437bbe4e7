/* The BPF program that captures guests' stacks, loaded into the kernel. */
#pragma once

#include "guest/linux/insides.h"
#include "guest/stacks/capture.h"
#include "guest/stacks/nesting.h"
#include "host/record/drop_tally.h"

#include <stdbool.h>
#include <stdint.h>

struct probe;

/* @capture is valid during the call. Its pieces' bytes follow it. */
typedef void capture_sink(void *context, const struct capture *capture);

/* It fills in what @settings say of the host. The error says what the host lacks. */
struct error *probe_create(const struct sampler_settings *settings, capture_sink *sink, void *context,
			   struct probe **ret);
void probe_destroy(struct probe *probe);
DEFINE_RELEASE(probe)

struct nesting *probe_nesting(const struct probe *probe);

/* It runs for as long as the perf event @fd is open. */
struct error *probe_attach(const struct probe *probe, int fd);
/* The same for kvm_exit, where one descriptor serves all. It does nothing unless it is set running. */
struct error *probe_attach_to_exits(const struct probe *probe, int fd);
void probe_set_running(struct probe *probe, bool running);

/* Hands the sink what is held for the vCPUs that have ended, or for @all, and adds their other exits to
 * @drops. */
void probe_take_held(const struct probe *probe, bool all, struct drop_tally *drops);

/* Returns early if a capture should not wait. */
void probe_wait(const struct probe *probe, int timeout_ms);
/* Hands what has been captured to the sink. */
void probe_drain(const struct probe *probe);

/* Thread-safe. @areas holds struct cpu_area. */
struct error *probe_describe_guest(const struct probe *probe, int32_t pid,
				   const struct guest_settings *settings, const GArray *areas);
void probe_forget_guest(const struct probe *probe, int32_t pid, const GArray *areas);
