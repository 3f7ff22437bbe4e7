/* The process that calls libguestfs. See appliance_protocol.h. */
#pragma once

#include "host/base/error.h"

/* Answers requests until kvmprof hangs up. It works in the current directory, and leaves QEMU running. */
struct error *appliance_server_run(void *library, char **layers);

/* Tells kvmprof of @err, if there is one, and destroys it. */
void appliance_server_fail(struct error *err);
