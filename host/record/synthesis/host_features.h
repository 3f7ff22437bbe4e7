/* What a recording says about itself and this host, before its first sample. */
#pragma once

#include "host/base/file_source.h"
#include "host/perfdata/writer.h"

void host_features_write(struct writer *writer, const struct event_list *events, char *const *command_line,
			 const struct file_source *host_root);
