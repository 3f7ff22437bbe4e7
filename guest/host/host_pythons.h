/* Gives the samples of the host's own Python processes their user stacks, with Python's frames, in notes. */
#pragma once

#include "guest/vm/vm.h"

struct host_pythons;

/* Borrows @shared, which must have a sampler. */
struct host_pythons *host_pythons_create(struct vm_shared *shared);
void host_pythons_destroy(struct host_pythons *pythons);

/* Is shown each of the host's samples and execs that is recorded. Only those processes are read. */
void host_pythons_add_record(struct host_pythons *pythons, const struct record *record);
void host_pythons_add_capture(struct host_pythons *pythons, const struct capture *capture);
void host_pythons_collect(struct host_pythons *pythons, const struct guest_sink *sink);
/* Once sampling has stopped: whether all is collected, or has been waited for long enough. */
bool host_pythons_are_done(struct host_pythons *pythons);
