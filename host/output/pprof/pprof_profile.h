/* Stacks and labels, added up for pprof's format. Its texts are those of the pipelines' pools. */
#pragma once

#include "host/analysis/named_stacks.h"

#include <stdio.h>

enum {
	PPROF_LABELS = 11
};

struct pprof_label {
	const char *name, *key;
	bool is_for_stores; /* They make a series of each set of labels, so they get only these. */
};

extern const struct pprof_label pprof_labels[PPROF_LABELS];

struct pprof_profile {
	bool is_for_stores;
	struct named_stacks stacks; /* Under their machines. */
	struct intern label_sets; /* A text or 0 for each label. */
	struct intern rows; /* (set of labels and node, event), with a struct counts. */
	GPtrArray *events, *comments; /* They own their texts. */
	int64_t start_ns, duration_ns; /* The first is since 1970. Either may be 0. */
};

void pprof_profile_init(struct pprof_profile *profile, bool is_for_stores, bool frames_have_lines);
void pprof_profile_deinit(struct pprof_profile *profile);
/* @input must have its summary. */
void pprof_profile_add(struct pprof_profile *profile, const struct report_input *input);

/* In gzip. With no @out it only measures. Returns the size before compression. */
uint64_t pprof_write(const struct pprof_profile *profile, FILE *out);
