#include "guest/capture/kvm_features.h"

#include <glib.h>
#include <sys/auxv.h>

const char sampler_requirement[] = "an arm64 host with Linux 5.17 or later";

/* A process's first stack lies at the top of the addresses that it has unasked. */
struct kvm_features kvm_features_probe(void)
{
	return (struct kvm_features){ .address_mask = (1ULL << g_bit_storage(getauxval(AT_RANDOM))) - 1 };
}

const char *kvm_features_register_remedy(void)
{
	return NULL;
}
