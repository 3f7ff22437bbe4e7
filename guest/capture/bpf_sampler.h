/* The BPF program that captures guests' stacks, loaded into the kernel. */
#pragma once

#include "guest/capture/capture.h"
#include "guest/capture/cpu_area.h"
#include "guest/capture/exit_plan.h"
#include "guest/capture/kvm_slots.h"
#include "guest/capture/sample_marks.h"
#include "host/perfdata/notes/drops.h"

#include <stdbool.h>
#include <stdint.h>

struct bpf_sampler;

/* @capture is valid during the call. Its segments' bytes follow it. */
typedef void capture_sink(void *context, const struct capture *capture);
/* Counts exits that have no stack. @context is the sink's, and @count may be 0. */
typedef void drop_counter(void *context, int32_t pid, enum drop_cause cause, uint64_t count);

/* The error says what the host lacks. */
struct error *bpf_sampler_create(const struct sampler_settings *settings, capture_sink *sink, void *context,
				 struct bpf_sampler **ret);
void bpf_sampler_destroy(struct bpf_sampler *bpf);
DEFINE_RELEASE(bpf_sampler)

struct sample_marks *bpf_sampler_marks(const struct bpf_sampler *bpf);
/* The caller owns the result. With a NULL @bpf it loads only the program for that, and so may fail. */
struct error *bpf_sampler_open_slots(const struct bpf_sampler *bpf, struct kvm_slots **ret);

/* The program runs for as long as the perf event @fd is open. */
struct error *bpf_sampler_attach(const struct bpf_sampler *bpf, int fd);
/* For an event that is counted, or for one CPU's EXIT_COUNTS_EVENT. */
struct error *bpf_sampler_attach_counter(struct bpf_sampler *bpf, const struct event *event, int fd,
					 uint32_t cpu);
/* Once all of them are attached. */
void bpf_sampler_plan_counting(const struct bpf_sampler *bpf, const struct event_list *events,
			       const struct traces *traces);
/* To the tracepoints that its settings need. They capture nothing until the sampler is set running. */
struct error *bpf_sampler_attach_to_kvm(const struct bpf_sampler *bpf);
void bpf_sampler_set_running(struct bpf_sampler *bpf, bool running);
/* The kernel is to keep one sample in so many, at random. */
void bpf_sampler_thin(struct bpf_sampler *bpf, uint32_t one_in);

/* Hands the sink the exits that are held for the vCPUs that have ended, or for @all. Their other exits go to
 * @count. */
void bpf_sampler_take_held(const struct bpf_sampler *bpf, bool all, drop_counter *count);

/* Becomes readable when a capture should not wait for the next drain. */
int bpf_sampler_fd(const struct bpf_sampler *bpf);
/* Hands what has been captured to the sink. */
void bpf_sampler_drain(const struct bpf_sampler *bpf);

/* The @areas stay in a map that all guests share until they are forgotten, even after an error. */
struct error *bpf_sampler_describe_guest(const struct bpf_sampler *bpf, int32_t pid,
					 const struct guest_settings *settings, const struct cpu_area *areas,
					 size_t count);
void bpf_sampler_forget_guest(const struct bpf_sampler *bpf, int32_t pid, const struct cpu_area *areas,
			      size_t count);
