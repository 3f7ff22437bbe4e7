/* One boot of a Linux guest: turns its captures into tasks and call chains. */
#pragma once

#include "guest/linux/kernel_info.h"
#include "guest/system.h"

struct linux_boot;

/* Borrows @guest and @ram. @generation tells the boot's captures from those of the VM's other boots. */
struct linux_boot *linux_boot_create(struct guest *guest, struct guest_ram *ram, uint32_t generation);
/* Both tell the BPF program. */
void linux_boot_destroy(struct linux_boot *boot);
/* It must be called before the rest, and again when the modules have changed. Takes @info over. */
void linux_boot_set_kernel(struct linux_boot *boot, struct linux_kernel_info *info);

/* As in struct guest_system. */
void linux_boot_poll(struct linux_boot *boot, uint64_t time_ns);
void linux_boot_look_at_waits(struct linux_boot *boot, uint64_t time_ns, bool is_last);
void linux_boot_give_threads(struct linux_boot *boot, bool wants_stacks);
bool linux_boot_observe(struct linux_boot *boot, struct observation *observation);
enum drop_cause linux_boot_unwind(struct linux_boot *boot, const struct observation *observation, uint64_t ip,
				  uint16_t *cpumode, struct chain *chain);
