/* Files by build id from the servers in $DEBUGINFOD_URLS.
 * Without that variable nothing is loaded or asked. */
#pragma once

#include "host/base/build_id.h"

/* A descriptor of the file's debug information or, without @debug, of the file itself. Or -1. */
int debuginfod_open(const struct build_id *id, bool debug);
