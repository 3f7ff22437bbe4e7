/* What a host thread's name says about its role in a VM. */
#pragma once

#include <stdint.h>

/* The index in a name such as "CPU 3/KVM", or -1. */
int32_t comm_vcpu_index(const char *comm);

/* The thread that a kernel helper such as "vhost-1234" was made by, or -1. */
int32_t comm_served_tid(const char *comm);
