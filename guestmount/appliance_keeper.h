/* The process that takes libguestfs's privileges away, and ends it and its QEMU. See appliance_protocol.h. */
#pragma once

/* @arguments are those after APPLIANCE_FLAG. Returns the exit status. */
int appliance_keeper_run(char **arguments);
