/* The user who ran kvmprof through sudo. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool caller_is(uid_t user);

/*
 * Makes the caller the owner of a file or directory that kvmprof has made. @fd may be from O_PATH. It does
 * nothing without sudo, or where the file system keeps no owners.
 */
void caller_give(int fd);
