#include "host/cli/commands.h"
#include "host/cli/messages.h"

int command_annotate(char **argv)
{
	return message_failure(error_new("annotate is not built yet"));
}
