#include "host/symbols/debuginfod.h"

#include "host/base/library.h"

#include <elfutils/debuginfod.h>

int debuginfod_open(const struct build_id *id, bool debug)
{
	const char *servers = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
	void *library;

	if (!id->size || !servers || !*servers ||
	    error_discard(library_load(DEBUGINFOD_SONAME, "libdebuginfod1", &library)))
		return -1;
	debuginfod_client *client = LIBRARY_CALL(library, debuginfod_begin)();
	if (!client)
		return -1;
	int fd = (debug ? LIBRARY_CALL(library, debuginfod_find_debuginfo)
			: LIBRARY_CALL(library, debuginfod_find_executable))(client, id->bytes, id->size,
									     NULL);
	LIBRARY_CALL(library, debuginfod_end)(client);
	return MAX(fd, -1);
}
