/*
 * A directory of guests' roots that may stop answering, as an sshfs mount does when its guest hangs. Helper
 * processes make every access, and a file that is opened is a copy in $TMPDIR, so no call and no later read
 * waits for good.
 *
 * An access fails with ETIMEDOUT if 64 KiB take over 2 s, or the whole of it over 30 s. That gets one
 * warning, and from then on every access to the same guest's directory fails at once. Other guests'
 * directories are not held up.
 */
#pragma once

#include "host/base/file_source.h"
#include "host/base/warnings.h"

/* @warnings is borrowed, and is called from whichever thread waited. A @path that hangs already is no error.
 */
struct error *timed_directory_create(const char *path, const struct warnings *warnings,
				     struct file_source **ret);
