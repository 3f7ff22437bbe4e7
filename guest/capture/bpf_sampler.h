/* The BPF program that captures guests' stacks, loaded into the kernel. */
#pragma once

#include "guest/capture/capture.h"
#include "guest/capture/nesting.h"
#include "guest/linux/kernel_info.h"
#include "host/record/drop_tally.h"

#include <stdbool.h>
#include <stdint.h>

struct bpf_sampler;

/* @capture is valid during the call. Its pieces' bytes follow it. */
typedef void capture_sink(void *context, const struct capture *capture);

/* It fills in what @settings say of the host. The error says what the host lacks. */
struct error *bpf_sampler_create(const struct sampler_settings *settings, capture_sink *sink, void *context,
				 struct bpf_sampler **ret);
void bpf_sampler_destroy(struct bpf_sampler *bpf);
DEFINE_RELEASE(bpf_sampler)

struct nesting *bpf_sampler_nesting(const struct bpf_sampler *bpf);

/* It runs for as long as the perf event @fd is open. */
struct error *bpf_sampler_attach(const struct bpf_sampler *bpf, int fd);
/* The same for kvm_exit, where one descriptor serves all. It does nothing unless it is set running. */
struct error *bpf_sampler_attach_to_exits(const struct bpf_sampler *bpf, int fd);
void bpf_sampler_set_running(struct bpf_sampler *bpf, bool running);

/* Hands the sink what is held for the vCPUs that have ended, or for @all, and adds their other exits to
 * @drops. */
void bpf_sampler_take_held(const struct bpf_sampler *bpf, bool all, struct drop_tally *drops);

/* Returns early if a capture should not wait. */
void bpf_sampler_wait(const struct bpf_sampler *bpf, int timeout_ms);
/* Hands what has been captured to the sink. */
void bpf_sampler_drain(const struct bpf_sampler *bpf);

/* Thread-safe. @areas holds struct cpu_area. */
struct error *bpf_sampler_describe_guest(const struct bpf_sampler *bpf, int32_t pid,
					 const struct guest_settings *settings, const GArray *areas);
void bpf_sampler_forget_guest(const struct bpf_sampler *bpf, int32_t pid, const GArray *areas);
