/* The outputs of `kvmprof ps`. They are all made from one JSON document, so that they cannot disagree. */
#pragma once

#include "host/analysis/filter.h"
#include "host/stacks/guest_health.h"

#include <jansson.h>
#include <stdio.h>

struct listed_guest {
	int32_t pid;
	bool is_listed;
	enum guest_health health;
	char **log; /* Printable lines, or NULL. */
};

/* The context of ps_add_threads(), for a pipeline with whole samples. It holds struct listed_thread. */
GArray *ps_threads_create(void);
sample_sink ps_add_threads;

struct ps_request {
	const GArray *guests; /* struct listed_guest */
	const struct filter *filter;
	bool stacks, log; /* A guest that is not well has its log in any case. */
	GPtrArray *unnamed; /* Gets each reason why a frame that is shown has no name. */
};

json_t *ps_describe(struct pipeline *pipeline, GArray *threads, const struct ps_request *request);

void ps_text(json_t *guests, size_t columns, FILE *out);
void ps_csv(json_t *guests, bool stacks, FILE *out);
