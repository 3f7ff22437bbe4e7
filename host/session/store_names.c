#include "host/session/store_names.h"

#include "guest/testprog/recognise.h"
#include "host/analysis/pipeline.h"
#include "host/names/names_export.h"
#include "host/session/opened_sources.h"
#include "host/session/store_code.h"

static struct error *export_names(const struct opened_sources *opened, const char *path,
				  struct table_numbers *tables, GPtrArray *notes)
{
	struct pipeline_options options = { .stacks = true, .merge_threads = true, .end_ns = UINT64_MAX };
	struct symbol_sources sources = opened->sources;
	SCOPED(reader_release) struct reader *reader = NULL;

	/* The directories were read as their guests appeared, and what they held is in the file. */
	sources.warnings = &warnings_to_nowhere;
	TRY(reader_create(path, &warnings_to_nowhere, &reader));
	SCOPED(pipeline_release) struct pipeline *pipeline = pipeline_create(reader, &sources, &options);
	options.branch_history = pipeline_has_fields(pipeline, PERF_SAMPLE_BRANCH_STACK);
	options.details =
		pipeline_has_fields(pipeline, PERF_SAMPLE_DATA_SRC) ? DETAIL(DETAIL_DATA_LOCATION) : 0;
	TRY(pipeline_run(pipeline, &options, &warnings_to_nowhere, pipeline_drop_samples, NULL));
	testprog_recognise(&pipeline->locations, &sources, opened->options.guest_code);
	pipeline_name(pipeline);
	names_export(pipeline->names, &pipeline->locations, tables, opened->sources.warnings, notes);
	store_code(pipeline, notes);
	return NULL;
}

void store_names(void *context, const char *path, struct table_numbers *tables, GPtrArray *notes)
{
	const struct opened_sources *opened = context;

	warnings_take(opened->sources.warnings, error_wrap(export_names(opened, path, tables, notes),
							   "programs' names are not stored"));
}
