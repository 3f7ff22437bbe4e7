#include "host/cli/commands.h"
#include "host/cli/messages.h"

int command_diff(char **argv)
{
	return message_failure(error_new("diff is not built yet"));
}
