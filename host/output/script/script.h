/*
 * Every sample, in time order. Names are known only at the end, so the samples wait as ids in a temporary
 * file.
 */
#pragma once

#include "host/analysis/filter.h"
#include "host/analysis/overview.h"
#include "host/output/script/script_line.h"

struct script;

/* Borrows both. Sets in @options what it needs of the pipeline's run. */
struct error *script_create(struct pipeline *pipeline, const struct script_options *shown,
			    struct pipeline_options *options, struct script **ret);
void script_destroy(struct script *script);
DEFINE_RELEASE(script)

/* A sample_sink, whose context is the script. */
struct error *script_add(void *context, const struct sample_batch *batch);

/* Adds the printed samples to @unresolved. */
struct error *script_write(struct script *script, const struct filter *filter,
			   struct unresolved_counter *unresolved, struct progress progress, FILE *out);
