#include "host/base/caller.h"

#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

#define NO_ID ((guint32)-1) /* chown() leaves such an owner or group alone. */

static guint32 read_id(const char *variable)
{
	const char *text = g_getenv(variable);
	guint64 id;

	return text && g_ascii_string_to_unsigned(text, 10, 0, NO_ID, &id, NULL) ? (guint32)id : NO_ID;
}

bool caller_is(uid_t user)
{
	return user == read_id("SUDO_UID");
}

void caller_give(int fd)
{
	uid_t user = read_id("SUDO_UID");

	if (user != NO_ID && !geteuid())
		TEMP_FAILURE_RETRY(fchownat(fd, "", user, read_id("SUDO_GID"), AT_EMPTY_PATH));
}
