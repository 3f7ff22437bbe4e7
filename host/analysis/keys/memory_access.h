/* What a sample's data_src says about a memory access, in words. Each returns NULL where it does not say. */
#pragma once

#include <stdint.h>

/* The caller frees each. */
char *access_operation(uint64_t source);
char *access_level(uint64_t source);
char *access_snoop(uint64_t source);
char *access_tlb(uint64_t source);
char *access_lock(uint64_t source);
char *access_page_size(uint64_t size);
