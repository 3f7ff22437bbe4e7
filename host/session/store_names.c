#include "host/session/store_names.h"

#include "host/names/names_export.h"
#include "host/output/stat/verdict_text.h"
#include "host/session/opened_sources.h"
#include "host/session/store_code.h"

/* A guest's lack of names is told here, but a worker's failure was told when it happened. */
static void warn_unless_told(void *warnings, const char *message)
{
	if (!strstr(message, WORKER_FAILURE_WORDS))
		warnings_add(warnings, "%s", message);
}

static struct error *export_names(struct name_store *store, const char *path, struct table_numbers *tables,
				  GPtrArray *notes)
{
	const struct opened_sources *opened = store->symbols;
	struct pipeline_options options = {
		.stacks = true, .guest_events = true, .merge_threads = true, .end_ns = UINT64_MAX
	};
	struct symbol_sources sources = opened->sources;
	SCOPED(reader_release) struct reader *reader = NULL;

	/* The directories were read as their guests appeared, and what they held is in the file. */
	sources.warnings = &warnings_to_nowhere;
	TRY(reader_create(path, &warnings_to_nowhere, &reader));
	SCOPED(pipeline_release) struct pipeline *pipeline = pipeline_create(reader, &sources, &options);
	options.branch_history = pipeline_has_fields(pipeline, PERF_SAMPLE_BRANCH_STACK);
	options.details =
		pipeline_has_fields(pipeline, PERF_SAMPLE_DATA_SRC) ? DETAIL(DETAIL_DATA_LOCATION) : 0;
	options.guest_code = opened->options.guest_code;
	TRY(pipeline_analyse(pipeline, &options, &warnings_to_nowhere, pipeline_drop_samples, NULL));
	names_export(pipeline->names, &pipeline->locations, tables,
		     &(struct warnings){ warn_unless_told, (void *)opened->sources.warnings }, notes);
	store_code(pipeline, store->vms, notes);
	g_autoptr(GArray) verdicts = verdicts_create(pipeline, NULL);
	store->verdict = store->wants_verdict ? verdicts_text(pipeline, verdicts) : NULL;
	return NULL;
}

void store_names(void *context, const char *path, struct table_numbers *tables, GPtrArray *notes)
{
	struct name_store *store = context;

	warnings_take(store->symbols->sources.warnings,
		      error_wrap(export_names(store, path, tables, notes), "programs' names are not stored"));
}
