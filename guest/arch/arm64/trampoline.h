/* With KPTI, the way into the kernel and out of it runs at a second address, which kallsyms does not list. */
#pragma once

#include "guest/linux/survey.h"

/* See struct linux_arch. */
void arm64_find_aliases(const struct kernel_survey *survey, GArray *aliases);
