/*
 * Every sample, in time order and in the layout of `perf script`. Names are known only at the end, so the
 * samples wait as ids in a temporary file.
 */
#pragma once

#include "host/report/overview.h"

#include <stdio.h>

struct script;

struct error *script_create(struct script **ret);
void script_destroy(struct script *script);
DEFINE_RELEASE(script)

/* A sample_sink, whose context is the script. The pipeline must keep addresses. */
struct error *script_add(void *context, const struct sample_batch *batch);

/* Adds the printed samples to @gaps. */
struct error *script_write(struct script *script, const struct pipeline *pipeline,
			   const struct filter *filter, struct gap_counter *gaps, FILE *out);
