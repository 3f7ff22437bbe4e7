#include "host/output/script/script_line.h"

#include "host/analysis/keys/memory_access.h"
#include "host/arch/arch.h"
#include "host/base/clock.h"
#include "host/base/text.h"
#include "host/output/append.h"
#include "host/perfdata/notes/withheld.h"
#include "host/perfdata/record_text.h"
#include "host/symbols/decoder.h"

#include <inttypes.h>

#define FRAME_FIELDS (SHOW(IP) | SHOW(SYM) | SHOW(SYMOFF) | SHOW(DSO) | SHOW(DSOFF) | SHOW(SRCLINE))

enum {
	PREFETCHED_FRAMES = 4
};

struct frame_text {
	const char *text;
	size_t length; /* 0 until it has been formatted. */
};

struct event_layout {
	uint32_t shown;
	bool with_stack;
	char *name; /* As wide as the widest, with its colon. */
	GArray *frames; /* A struct frame_text for each location. Events that show the same share them. */
};

struct script_printer {
	const struct pipeline *pipeline;
	const struct script_options *options;
	struct tracing *tracing;
	struct decoder *decoder; /* NULL unless instructions are shown and can be. */
	GArray *events;
	GStringChunk *texts;
	bool has_guests;
};

struct heading {
	const char *comm;
	int32_t pid, tid;
	uint32_t cpu;
	uint16_t misc;
	uint64_t time_ns;
};

static bool has_stack(const struct pipeline *pipeline, const struct event *event)
{
	return pipeline->has_stacks && (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN ||
					event->off_cpu_end_ns || pipeline->stacks.branch_history);
}

static void event_layout_clear(void *pointer)
{
	g_free(((struct event_layout *)pointer)->name);
	g_array_unref(((struct event_layout *)pointer)->frames);
}

struct script_printer *script_printer_create(const struct pipeline *pipeline,
					     const struct script_options *options)
{
	const struct metadata *metadata = &pipeline->recording->metadata;
	struct script_printer printer = { pipeline,
					  options,
					  tracing_create(metadata),
					  NULL,
					  g_array_new(FALSE, FALSE, sizeof(struct event_layout)),
					  g_string_chunk_new(1 << 20) };
	uint32_t all = 0;
	int width = 0;

	g_array_set_clear_func(printer.events, event_layout_clear);
	for (uint32_t i = 0; i < metadata->events.events->len; i++)
		width = MAX(width, (int)strlen(pipeline_event(pipeline, i)->name));
	for (uint32_t i = 0; i < metadata->events.events->len; i++) {
		const struct event *event = pipeline_event(pipeline, i);
		const struct event_layout *last =
			i ? &g_array_index(printer.events, struct event_layout, i - 1) : NULL;
		struct event_layout layout = { script_fields_of(&options->fields, event,
								has_stack(pipeline, event)) };
		layout.with_stack = has_stack(pipeline, event) && layout.shown & SHOW(IP);
		layout.name = g_strdup_printf("%*s: ", width, event->name);
		layout.frames = last && !((last->shown ^ layout.shown) & FRAME_FIELDS)
					? g_array_ref(last->frames)
					: g_array_new(FALSE, TRUE, sizeof(struct frame_text));
		all |= layout.shown;
		g_array_append_val(printer.events, layout);
	}
	for (uint32_t location = 0; location < pipeline->locations.table.count && !printer.has_guests;
	     location++)
		printer.has_guests =
			!machine_is_host(locations_at(&pipeline->locations, location).kernel->machine);
	if (all & (SHOW(INSN) | SHOW(INSNLEN)))
		warnings_take(pipeline->sources->warnings,
			      decoder_create(arch_named(metadata->arch)->elf_machine, &printer.decoder));
	return g_memdup2(&printer, sizeof(printer));
}

void script_printer_destroy(struct script_printer *printer)
{
	tracing_destroy(printer->tracing);
	decoder_release(&printer->decoder);
	g_array_unref(printer->events);
	g_string_chunk_free(printer->texts);
	g_free(printer);
}

static void append_id(GString *out, int32_t id, int width, char after)
{
	append_digits(out, (uint64_t)ABS((int64_t)id), 10, id < 0, width, ' ');
	g_string_append_c(out, after);
}

static void append_heading(const struct heading *heading, uint32_t shown, bool padded, bool nanoseconds,
			   GString *out)
{
	static const char *const modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = { "",  "K", "U", "H",
									      "G", "g", "",  "" };

	if (shown & SHOW(COMM)) {
		for (size_t width = padded ? strlen(heading->comm) : 16; width < 16; width++)
			g_string_append_c(out, ' ');
		g_string_append_c(append_text(out, heading->comm), ' ');
	}
	if (shown & SHOW(PID))
		append_id(out, heading->pid, 5, shown & SHOW(TID) ? '/' : ' ');
	if (shown & SHOW(TID))
		append_id(out, heading->tid, shown & SHOW(PID) ? -5 : 5, ' ');
	if (shown & SHOW(CPU) && heading->cpu != NO_CPU) {
		append_number(g_string_append_c(out, '['), heading->cpu, 3, '0');
		append_text(out, "] ");
	}
	if (shown & SHOW(MISC))
		g_string_append_printf(out, "%-6s", modes[heading->misc & PERF_RECORD_MISC_CPUMODE_MASK]);
	if (shown & SHOW(TIME)) {
		append_number(out, heading->time_ns / SECOND_NS, 5, ' ');
		append_number(g_string_append_c(out, '.'),
			      heading->time_ns % SECOND_NS / (nanoseconds ? 1 : 1000), nanoseconds ? 9 : 6,
			      '0');
		append_text(out, ": ");
	}
}

void script_append_record(const struct pipeline *pipeline, const struct script_options *options,
			  const struct record *record, GString *out)
{
	const struct machine *machine = record->origin.machine_pid
						? machines_get(pipeline->machines, record->origin.machine_pid)
						: pipeline->machines->host;
	const struct thread *thread = threads_find(&machine->threads, record->tid);
	g_autofree char *text = record_text(record), *nameless = g_strdup_printf(":%d", record->tid);
	struct heading heading = { !record->tid ? "swapper"
				   : thread	? thread->comm
						: nameless,
				   record->pid,
				   record->tid,
				   record->cpu,
				   record->misc,
				   record->time_ns };
	uint32_t shown = script_fields_of(&options->fields, record->event, false);

	if (shown & SHOW(MACHINE) && !machine_is_host(machine))
		g_string_append_printf(out, "[guest/%d] ", machine->pid);
	append_heading(&heading, shown, !has_stack(pipeline, record->event), options->nanoseconds, out);
	g_string_append_c(append_text(out, text), '\n');
}

static void append_symbol(const struct frame *frame, bool with_offset, GString *out)
{
	append_text(out, frame->symbol ? frame->symbol : "[unknown]");
	if (with_offset && frame->symbol && !frame->is_mark)
		append_hex(append_text(out, "+0x"), frame->offset, 0);
}

static void append_place(const struct pipeline *pipeline, uint32_t location, uint32_t shown, GString *out)
{
	const struct frame *frame = names_frame(pipeline->names, location);
	struct location place = locations_at(&pipeline->locations, location);

	if (shown & SHOW(SYM))
		append_symbol(frame, shown & SHOW(SYMOFF), g_string_append_c(out, ' '));
	if (!(shown & (SHOW(DSO) | SHOW(DSOFF))) || frame->is_inlined)
		return;
	append_text(append_text(out, " ("), frame->path);
	if (shown & SHOW(DSOFF) && frame->is_in_dso && place.dso)
		append_hex(append_text(out, "+0x"), place.file_off, 0);
	g_string_append_c(out, ')');
}

static void format_frame(const struct pipeline *pipeline, uint32_t shown, uint32_t id, GString *text)
{
	const struct frame *frame = names_frame(pipeline->names, id);
	struct location location = locations_at(&pipeline->locations, id);
	append_hex(text, frame->is_mark ? 0 : location.address, 16);
	append_place(pipeline, id, shown, text);
	if (location_is_loop(&location))
		g_string_append_printf(text, " %u iterations, %u cycles", location_loop_iterations(&location),
				       location_loop_cycles(&location));
	if (shown & SHOW(SRCLINE) && !frame->is_mark)
		g_string_append_printf(text, "\n  %s", names_source_line(pipeline->names, id));
	if (frame->is_inlined)
		append_text(text, " (inlined)");
}

/* A frame's text is cached only at its second use, since most frames come once. */
static void append_frame(const struct script_printer *printer, const struct event_layout *layout,
			 uint32_t location, GString *out)
{
	if (location >= layout->frames->len)
		g_array_set_size(layout->frames, MAX(location + 1, printer->pipeline->locations.table.count));
	struct frame_text *known = &g_array_index(layout->frames, struct frame_text, location);
	size_t start = out->len;

	if (known->text) {
		append_bytes(out, known->text, known->length);
		return;
	}
	format_frame(printer->pipeline, layout->shown, location, out);
	if (known->length)
		known->text =
			g_string_chunk_insert_len(printer->texts, out->str + start, (gssize)known->length);
	known->length = out->len - start;
}

static void append_frames(const struct script_printer *printer, const struct event_layout *layout,
			  const struct attributed *at, GString *out)
{
	const struct stacks *stacks = &printer->pipeline->stacks;

	append_frame(printer, layout, at->location, append_text(out, layout->with_stack ? "\n\t" : " "));
	if (!layout->with_stack)
		return;
	for (uint32_t stack = at->callers; stack != NO_STACK; stack = stacks_caller(stacks, stack))
		append_frame(printer, layout, stacks_location(stacks, stack), append_text(out, "\n\t"));
	g_string_append_c(out, '\n');
}

/* Each round fetches one more frame of every stack, and the text of the frame before. */
void script_prefetch(const struct script_printer *printer, const struct script_sample *samples, size_t count)
{
	const struct stacks *stacks = &printer->pipeline->stacks;
	const GArray *frames = g_array_index(printer->events, struct event_layout, samples->at.event).frames;
	const struct frame_text *texts = (const struct frame_text *)frames->data,
				*last[BATCH_SAMPLES] = { 0 };
	uint32_t next[BATCH_SAMPLES];

	for (int round = 0; round < PREFETCHED_FRAMES; round++) {
		for (size_t i = 0; i < count; i++) {
			uint32_t location = !round		  ? samples[i].at.location
					    : next[i] == NO_STACK ? NO_LOCATION
								  : stacks_location(stacks, next[i]);
			if (last[i])
				__builtin_prefetch(last[i]->text);
			last[i] = location < frames->len ? &texts[location] : NULL;
			if (!last[i]) {
				next[i] = NO_STACK;
				continue;
			}
			__builtin_prefetch(last[i]);
			next[i] = round ? stacks_caller(stacks, next[i]) : samples[i].at.callers;
			if (next[i] != NO_STACK)
				__builtin_prefetch(intern_row(&stacks->nodes, next[i]));
		}
	}
}

struct pointer_context {
	const struct pipeline *pipeline;
	const struct kernel *kernel;
};

static bool name_pointer(void *pointer, uint64_t address, struct kernel_function_name *ret)
{
	const struct pointer_context *context = pointer;
	struct kernel_layout *layout =
		layout_cache_get(names_kernels(context->pipeline->names), context->kernel);
	struct kernel_hit hit = kernel_layout_find_data(layout, address);

	*ret = (struct kernel_function_name){ hit.symbol, hit.module, address - hit.symbol_offset };
	return hit.symbol;
}

/* A tracepoint belongs to the kernel that recorded it, whatever its sample's mode says was running. */
static void append_trace(const struct script_printer *printer, const struct script_sample *sample,
			 GString *out)
{
	const struct pipeline *pipeline = printer->pipeline;
	const struct event *event = pipeline_event(pipeline, sample->at.event);
	struct pointer_context context = { pipeline,
					   locations_at(&pipeline->locations, sample->at.location).kernel };

	if (!event->origins && !machine_is_host(context.kernel->machine))
		context.kernel = pipeline->machines->host->kernel;
	g_autofree char *fields = text_printable(tracing_format_fields(
		printer->tracing, event, sample->raw, &(struct pointer_namer){ name_pointer, &context }));
	g_autofree char *marked =
		sample->value_is_withheld ? withheld_mark(fields, MISC_VALUE_WITHHELD) : NULL;
	append_text(out, marked ? marked : fields);
	if (sample->ucall)
		append_text(append_text(out, " ucall "), sample->ucall);
}

static void append_word(GString *out, const char *label, char *word)
{
	g_string_append_printf(out, "%s%s", label, word ? word : "N/A");
	g_free(word);
}

static void append_data(const struct script_printer *printer, const struct script_sample *sample,
			uint32_t shown, GString *out)
{
	const struct script_extras *extras = &sample->extras;

	if (shown & SHOW(ADDR)) {
		g_string_append_printf(out, "%16" PRIx64, extras->address);
		if (pipeline_event(printer->pipeline, sample->at.event)->attr.type == PERF_TYPE_SOFTWARE &&
		    extras->address)
			append_place(printer->pipeline, extras->address_location, shown, out);
	}
	if (shown & SHOW(DATA_SRC)) {
		g_string_append_printf(out, "%16" PRIx64, extras->data_source);
		append_word(out, " |OP ", access_operation(extras->data_source));
		append_word(out, "|LVL ", access_level(extras->data_source));
		append_word(out, "|SNP ", access_snoop(extras->data_source));
		append_word(out, "|TLB ", access_tlb(extras->data_source));
		append_word(out, "|LCK ", access_lock(extras->data_source));
	}
	if (shown & SHOW(WEIGHT))
		g_string_append_printf(out, "%16" PRIu64, extras->weight);
}

static void append_branch_end(const struct script_printer *printer, uint32_t shown, uint64_t address,
			      uint32_t location, GString *out)
{
	const struct frame *frame = names_frame(printer->pipeline->names, location);

	if (shown & SHOW(BRSTACK))
		g_string_append_printf(out, "0x%" PRIx64, address);
	else
		append_symbol(frame, true, out);
	if (shown & SHOW(DSO))
		g_string_append_printf(out, "(%s)", frame->path);
}

static void append_branches(const struct script_printer *printer, const struct script_sample *sample,
			    uint32_t shown, GString *out)
{
	static const char *const types[] = { "",    "COND",    "UNCOND", "IND",	      "CALL",	  "IND_CALL",
					     "RET", "SYSCALL", "SYSRET", "COND_CALL", "COND_RET", "ERET",
					     "IRQ", "SERROR",  "NO_TX",	 "" };

	for (const struct located_branch *at = sample->branches;
	     at < sample->branches + sample->extras.branch_count; at++) {
		const struct branch *branch = &at->branch;
		append_branch_end(printer, shown, branch->from, at->from_location,
				  append_text(out, shown & SHOW(BRSTACK) ? " " : ""));
		append_branch_end(printer, shown, branch->to, at->to_location, g_string_append_c(out, '/'));
		g_string_append_printf(out, "/%c/%c/%c/%u/%s ",
				       branch->predicted      ? 'P'
				       : branch->mispredicted ? 'M'
							      : '-',
				       branch->in_transaction ? 'X' : '-', branch->aborted ? 'A' : '-',
				       branch->cycles, types[branch->type]);
	}
}

static void append_instruction(const struct script_printer *printer, const struct script_sample *sample,
			       uint32_t shown, GString *out)
{
	uint8_t bytes[LONGEST_INSTRUCTION];
	struct cursor code = cursor_make(bytes,
					 names_read_code(printer->pipeline->names, sample->at.location,
							 sample->time_ns, bytes, sizeof(bytes)),
					 false);
	size_t size = decoder_step(printer->decoder, &code);

	if (shown & SHOW(INSNLEN))
		g_string_append_printf(out, " ilen: %zu", size);
	for (size_t i = 0; shown & SHOW(INSN) && i < size; i++)
		g_string_append_printf(out, "%s %02x", i ? "" : " insn:", bytes[i]);
}

static void append_ending(const struct script_printer *printer, const struct script_extras *extras,
			  uint32_t shown, GString *out)
{
	if (shown & SHOW(PHYS_ADDR))
		g_string_append_printf(out, "%16" PRIx64, extras->physical_address);
	if (shown & SHOW(DATA_PAGE_SIZE))
		append_word(out, " ", access_page_size(extras->data_page_size));
	if (shown & SHOW(CODE_PAGE_SIZE))
		append_word(out, " ", access_page_size(extras->code_page_size));
	if (shown & SHOW(CGROUP))
		append_word(out, " ",
			    g_strdup(g_hash_table_lookup(printer->pipeline->machines->cgroups,
							 GSIZE_TO_POINTER(extras->cgroup))));
	g_string_append_c(out, '\n');
}

static void append_guest(const struct pipeline *pipeline, const struct attributed *at,
			 const struct machine *guest, uint32_t shown, GString *out)
{
	const struct guest_task *task = pipeline_task(pipeline, at);

	if (shown & SHOW(MACHINE) && task)
		g_string_append_printf(out, "[%s %s/%d] ", guest->label, task->comm, task->pid);
	else if (shown & SHOW(MACHINE))
		g_string_append_printf(out, "[%s] ", guest->label);
	if (shown & SHOW(MACHINE_PID))
		g_string_append_printf(out, "VM:%5d ", guest->pid);
	if (shown & SHOW(VCPU) && pipeline_thread(pipeline, at)->vcpu != NO_VCPU)
		g_string_append_printf(out, "VCPU:%03d ", pipeline_thread(pipeline, at)->vcpu);
}

void script_append_sample(struct script_printer *printer, const struct script_sample *sample, GString *out)
{
	const struct pipeline *pipeline = printer->pipeline;
	const struct event_layout *layout =
		&g_array_index(printer->events, struct event_layout, sample->at.event);
	const struct thread *thread = pipeline_thread(pipeline, &sample->at);
	const struct machine *machine = printer->has_guests
						? names_frame(pipeline->names, sample->at.location)->machine
						: pipeline->machines->host;
	struct heading heading = { thread->comm,   thread->process->pid, thread->tid,
				   sample->at.cpu, sample->extras.misc,	 sample->time_ns };
	uint32_t shown = layout->shown;
	size_t start = out->len;

	if (!shown)
		return;
	if (!machine_is_host(machine))
		append_guest(pipeline, &sample->at, machine, shown, out);
	append_heading(&heading, shown, !layout->with_stack && out->len == start,
		       printer->options->nanoseconds, out);
	if (shown & SHOW(PERIOD)) {
		append_number(out, sample->period, 10, ' ');
		g_string_append_c(out, ' ');
	}
	if (shown & SHOW(EVENT))
		append_text(out, layout->name);
	if (shown & SHOW(TRACE))
		append_trace(printer, sample, out);
	append_data(printer, sample, shown, out);
	if (shown & SHOW(IP))
		append_frames(printer, layout, &sample->at, out);
	if (shown & (SHOW(BRSTACK) | SHOW(BRSTACKSYM)))
		append_branches(printer, sample, shown, out);
	if (shown & (SHOW(INSN) | SHOW(INSNLEN)) && printer->decoder)
		append_instruction(printer, sample, shown, out);
	append_ending(printer, &sample->extras, shown, out);
}
