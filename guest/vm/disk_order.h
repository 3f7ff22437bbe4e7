/* Which VM gets the disks next. One has them at a time, since each needs an appliance of libguestfs's. */
#pragma once

#include "guest/vm/vm.h"

/*
 * The index of the VM with the most stacks that wait for its disks, or @count if none is to have them now.
 * Until sampling has ended only a very long wait counts, since the appliance would show in the profile.
 */
size_t disk_order_next(const struct vm_state *vms, size_t count, bool is_ending);
