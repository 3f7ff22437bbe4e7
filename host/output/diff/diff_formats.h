/* The outputs of `kvmprof diff`. Their report has one input for each side. */
#pragma once

#include "host/analysis/comparison.h"
#include "host/output/report/formats.h"

/* Ends with a format whose name is NULL. */
extern const struct format diff_formats[];

void diff_text(const struct report *report, FILE *out);
void diff_csv(const struct report *report, FILE *out);
void diff_json(const struct report *report, FILE *out);
void diff_folded(const struct report *report, FILE *out);
void diff_html(const struct report *report, FILE *out);
