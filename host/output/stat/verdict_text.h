/* Verdicts, faults and stacks in words. The caller frees each text. */
#pragma once

#include "host/analysis/exits/verdicts.h"

/* Printable lines, or NULL if there is nothing to say. */
char *verdicts_text(const struct pipeline *pipeline, const GArray *verdicts);
/* What happened, without where. */
char *verdict_describe(const struct verdict *verdict);

/* What went wrong in the guest, or NULL. */
char *fault_describe(const struct fault *fault);
/* A line for each of @stack's locations, but for those that only repeat the lines before. */
char *stack_describe(struct names *names, const GArray *stack, const char *indent);
