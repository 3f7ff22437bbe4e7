#include "host/session/message_sinks.h"

static void discard(void *context, const char *message)
{
}

const struct warnings warnings_to_nowhere = { discard };
