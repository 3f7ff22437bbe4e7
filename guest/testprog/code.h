/* The code of running hypervisors, for unwinding the guests that run it too. */
#pragma once

#include "host/perfdata/record.h"
#include "host/stacks/unwind.h"

struct hypervisor_code;

/* It owns the binaries that it hands out, to its end. */
struct hypervisor_code *hypervisor_code_create(void);
void hypervisor_code_destroy(struct hypervisor_code *code);

/* Serves if the process has ended before its maps are needed. Only a file with a build id is taken on that
 * word. */
void hypervisor_code_add(struct hypervisor_code *code, const struct map_record *map);

/*
 * If the hypervisor @pid has these @bytes at @address, the guest runs its code: returns the context for
 * hypervisor_code_find(), which stays valid. Else NULL.
 */
void *hypervisor_code_match(struct hypervisor_code *code, int32_t pid, uint64_t address, const uint8_t *bytes,
			    size_t size);

struct code_place hypervisor_code_find(void *context, uint64_t address);
