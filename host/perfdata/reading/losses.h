/* The spans of time in which a CPU's records were lost. The reader finds them ahead of their use. */
#pragma once

#include "host/perfdata/record.h"

struct loss {
	uint32_t cpu;
	uint64_t start_ns, end_ns; /* Of the records before and after the loss. */
};

struct losses {
	GArray *all; /* struct loss, in the order that they were found. */
	GArray *latest_ns; /* By CPU: the time of its last record. */
};

void losses_init(struct losses *losses);
void losses_deinit(struct losses *losses);

/* Takes a record that reports a loss. All records come in file order. */
void losses_add(struct losses *losses, uint32_t cpu, uint64_t time_ns);
/* For a loss that no record reports: it followed some CPU's last record, and has no end. */
void losses_add_untold(struct losses *losses);

/* The index of @cpu in an array by CPU. All records without a CPU share index 0. */
static inline uint32_t cpu_place(uint32_t cpu)
{
	return cpu <= INT16_MAX ? cpu + 1 : 0;
}

/* The element for @cpu in an array that fills itself with zeros. */
static inline void *cpu_element(GArray *array, size_t element_size, uint32_t cpu)
{
	if (cpu_place(cpu) >= array->len)
		g_array_set_size(array, cpu_place(cpu) + 1);
	return array->data + cpu_place(cpu) * element_size;
}

/* Takes any other record: no later loss on its CPU began before it. */
static inline void losses_see_record(struct losses *losses, uint32_t cpu, uint64_t time_ns)
{
	*(uint64_t *)cpu_element(losses->latest_ns, sizeof(uint64_t), cpu) = time_ns;
}
