/* What the BPF sampler must know of this host's KVM. Each architecture's bpf folder implements it. */
#pragma once

#include "guest/capture/capture.h"

struct kvm_features kvm_features_probe(void);
/* What would let the sampler read a guest's stack pointer, or NULL if it can. */
const char *kvm_features_register_remedy(void);
/* The hosts that the architecture's sampler runs on, for a message. */
extern const char sampler_requirement[];
