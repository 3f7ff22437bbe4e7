/* A record of the kernel's in words, much as perf script shows it. */
#pragma once

#include "host/perfdata/record.h"

/* One printable line, without its end, which starts with PERF_RECORD_ and the type. The caller frees it. */
char *record_text(const struct record *record);
