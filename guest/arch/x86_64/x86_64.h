/* The tables for x86-64 guests, and the constants that their parts share. */
#pragma once

#include "guest/arch/guest_arch.h"

#define PTE_PRESENT 1ULL
#define PTE_WRITABLE 2ULL
#define PTE_HUGE 0x80ULL
#define PTE_FRAME_MASK 0x000ffffffffff000ULL
#define PTE_NO_EXECUTE (1ULL << 63)

#define X86_PAGING(levels) ((struct paging_shape){ levels, 12 })

/* Linux keeps its image and its modules in the top 2 GiB, wherever KASLR puts them. */
#define KERNEL_IMAGE_AREA 0xffffffff80000000ULL
#define KERNEL_MODULE_AREA 0xffffffffc0000000ULL

extern const struct guest_arch x86_64_guest_arch;
extern const struct linux_arch x86_64_linux_arch;

/* DWARF's number for a register that instructions, and KVM, number as @encoded. */
unsigned x86_dwarf_register(unsigned encoded, bool is_32_bit);
