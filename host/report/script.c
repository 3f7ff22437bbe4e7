#include "host/report/script.h"

#include "host/base/bytes.h"
#include "host/base/io.h"
#include "host/base/text.h"
#include "host/perfdata/tracing.h"

#include <errno.h>
#include <inttypes.h>

enum {
	FLUSH_SIZE = 1 << 20
};

/* A tracepoint's raw bytes follow it. */
struct entry {
	uint64_t time_ns, period;
	struct attributed sample;
	uint32_t raw_size;
};

struct script {
	FILE *spool;
	GByteArray *pending;
};

struct printer {
	const struct pipeline *pipeline;
	struct tracing *tracing;
	char **frames; /* By site, each formatted once. */
	FILE *out;
};

struct error *script_create(struct script **ret)
{
	SCOPED(fd_release) int fd = -1;

	TRY(io_spool_create(&fd));
	FILE *spool = fdopen(fd, "r");
	if (!spool)
		return error_from_errno(errno, "cannot read a temporary file");
	fd_take(&fd);
	*ret = g_new(struct script, 1);
	**ret = (struct script){ spool, g_byte_array_new() };
	return NULL;
}

void script_destroy(struct script *script)
{
	fclose(script->spool);
	g_byte_array_unref(script->pending);
	g_free(script);
}

static struct error *flush_pending(struct script *script)
{
	TRY(io_spool_write(fileno(script->spool), script->pending->data, script->pending->len));
	g_byte_array_set_size(script->pending, 0);
	return NULL;
}

struct error *script_add(void *context, const struct sample_batch *batch)
{
	struct script *script = context;

	for (size_t i = 0; i < batch->count; i++) {
		uint32_t raw_size = i + 1 == batch->count ? (uint32_t)batch->last_raw.size : 0;
		struct entry entry = { batch->times_ns[i], batch->periods[i], batch->samples[i], raw_size };
		bytes_put(script->pending, &entry, sizeof(entry));
	}
	if (batch->last_raw.size)
		bytes_put(script->pending, batch->last_raw.data, batch->last_raw.size);
	return script->pending->len < FLUSH_SIZE ? NULL : flush_pending(script);
}

static const char *frame_text(const struct printer *printer, uint32_t site)
{
	if (printer->frames[site])
		return printer->frames[site];
	const struct frame *frame = names_frame(printer->pipeline->names, site);
	uint64_t address = sites_at(&printer->pipeline->sites, site).address;
	if (frame->is_mark)
		printer->frames[site] = g_strdup_printf("%16x %s (%s)\n", 0, frame->symbol, frame->path);
	else if (frame->symbol)
		printer->frames[site] = g_strdup_printf("%16" PRIx64 " %s+0x%" PRIx64 " (%s)\n", address,
							frame->symbol, frame->offset, frame->path);
	else
		printer->frames[site] =
			g_strdup_printf("%16" PRIx64 " [unknown] (%s)\n", address, frame->path);
	return printer->frames[site];
}

static void print_heading(const struct printer *printer, const struct entry *entry, bool with_stack)
{
	const struct pipeline *pipeline = printer->pipeline;
	const struct thread *thread = pipeline_thread(pipeline, &entry->sample);
	const struct event *event = pipeline_event(pipeline, entry->sample.event);
	const struct machine *machine = names_frame(pipeline->names, entry->sample.site)->machine;
	const struct guest_task *task = pipeline_task(pipeline, &entry->sample);

	if (task && !machine_is_host(machine))
		fprintf(printer->out, "[%s %s/%d] ", machine->label, task->comm, task->pid);
	else if (!machine_is_host(machine))
		fprintf(printer->out, "[%s] ", machine->label);
	fprintf(printer->out, "%*s %5d ", with_stack || !machine_is_host(machine) ? 0 : 16, thread->comm,
		thread->tid);
	if (entry->sample.cpu != NO_CPU)
		fprintf(printer->out, "[%03u] ", entry->sample.cpu);
	if (event->attr.sample_type & PERF_SAMPLE_TIME)
		fprintf(printer->out, "%5" PRIu64 ".%06" PRIu64 ": ", entry->time_ns / 1000000000,
			entry->time_ns / 1000 % 1000000);
	if (event->attr.type != PERF_TYPE_TRACEPOINT)
		fprintf(printer->out, "%10" PRIu64 " ", entry->period);
	fprintf(printer->out, "%s: ", event->name);
}

static void print_sample(const struct printer *printer, const struct entry *entry, struct cursor raw)
{
	const struct stacks *stacks = &printer->pipeline->stacks;
	const struct event *event = pipeline_event(printer->pipeline, entry->sample.event);
	bool with_stack = printer->pipeline->has_stacks && event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
	bool tracepoint = event->attr.type == PERF_TYPE_TRACEPOINT;

	print_heading(printer, entry, with_stack);
	if (tracepoint) {
		g_autofree char *fields = text_printable(tracing_format_fields(printer->tracing, event, raw));
		fputs(fields, printer->out);
	}
	if (!with_stack && !tracepoint) {
		fputc(' ', printer->out);
		fputs(frame_text(printer, entry->sample.site), printer->out);
		return;
	}
	fputc('\n', printer->out);
	if (!with_stack)
		return;
	fputc_unlocked('\t', printer->out);
	fputs_unlocked(frame_text(printer, entry->sample.site), printer->out);
	for (uint32_t stack = entry->sample.callers; stack != NO_STACK;
	     stack = stacks_caller(stacks, stack)) {
		fputc_unlocked('\t', printer->out);
		fputs_unlocked(frame_text(printer, stacks_site(stacks, stack)), printer->out);
	}
	fputc('\n', printer->out);
}

struct error *script_write(struct script *script, const struct pipeline *pipeline,
			   const struct filter *filter, struct gap_counter *gaps, FILE *out)
{
	SCOPED(tracing_release) struct tracing *tracing = tracing_create(&pipeline->recording->metadata);
	g_autofree char **frames = g_new0(char *, pipeline->sites.table.count);
	g_autofree uint8_t *raw = g_malloc(UINT16_MAX);
	struct printer printer = { pipeline, tracing, frames, out };
	struct entry entry;

	TRY(flush_pending(script));
	rewind(script->spool);
	while (!ferror(out) && fread(&entry, sizeof(entry), 1, script->spool) &&
	       fread(raw, 1, entry.raw_size, script->spool) == entry.raw_size) {
		if (!filter_accepts(filter, pipeline, &entry.sample))
			continue;
		print_sample(&printer, &entry, cursor_make(raw, entry.raw_size, false));
		gap_counter_add(gaps, names_frame(pipeline->names, entry.sample.site)->gap, 1);
	}
	for (uint32_t site = 0; site < pipeline->sites.table.count; site++)
		g_free(frames[site]);
	return ferror(script->spool) ? error_from_errno(errno, "cannot read a temporary file") : NULL;
}
