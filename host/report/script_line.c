#include "host/report/script_line.h"

#include "host/base/text.h"
#include "host/perfdata/record_text.h"
#include "host/report/memory_access.h"
#include "host/symbols/decoder.h"

#include <inttypes.h>

#define FRAME_FIELDS (SHOW(IP) | SHOW(SYM) | SHOW(SYMOFF) | SHOW(DSO) | SHOW(DSOFF) | SHOW(SRCLINE))

struct event_layout {
	uint32_t shown;
	bool with_stack;
	char *name; /* As wide as the widest, with its colon. */
	GPtrArray *frames; /* By site, each formatted once. Events that show the same share them. */
};

struct script_printer {
	const struct pipeline *pipeline;
	const struct script_options *options;
	struct tracing *tracing;
	struct decoder *decoder; /* NULL unless instructions are shown and can be. */
	GArray *events;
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
	return pipeline->has_stacks &&
	       (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN || pipeline->stacks.branch_history);
}

static void event_layout_clear(void *pointer)
{
	g_free(((struct event_layout *)pointer)->name);
	g_ptr_array_unref(((struct event_layout *)pointer)->frames);
}

static unsigned elf_machine_of(const char *arch)
{
	if (!arch || g_str_equal(arch, "x86_64"))
		return EM_X86_64;
	return g_str_equal(arch, "aarch64") ? EM_AARCH64 : g_str_equal(arch, "i686") ? EM_386 : EM_NONE;
}

struct script_printer *script_printer_create(const struct pipeline *pipeline,
					     const struct script_options *options)
{
	const struct metadata *metadata = &pipeline->recording->metadata;
	struct script_printer printer = { pipeline, options, tracing_create(metadata), NULL,
					  g_array_new(FALSE, FALSE, sizeof(struct event_layout)) };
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
					? g_ptr_array_ref(last->frames)
					: g_ptr_array_new_with_free_func(g_free);
		all |= layout.shown;
		g_array_append_val(printer.events, layout);
	}
	if (all & (SHOW(INSN) | SHOW(INSNLEN)))
		warnings_take(pipeline->sources->warnings,
			      decoder_create(elf_machine_of(metadata->arch), &printer.decoder));
	return g_memdup2(&printer, sizeof(printer));
}

void script_printer_destroy(struct script_printer *printer)
{
	tracing_destroy(printer->tracing);
	decoder_release(&printer->decoder);
	g_array_unref(printer->events);
	g_free(printer);
}

/* Every sample has several, and printf would take most of script's time. A negative @width pads on the right.
 */
static void append_number(GString *out, uint64_t number, bool negative, int width, char padding)
{
	char digits[24], *end = digits + sizeof(digits), *start = end;

	do
		*--start = (char)('0' + number % 10);
	while (number /= 10);
	if (negative)
		*--start = '-';
	while (end - start < width)
		*--start = padding;
	g_string_append_len(out, start, end - start);
	for (; end - start < -width; width++)
		g_string_append_c(out, padding);
}

static void append_id(GString *out, int32_t id, int width, char after)
{
	append_number(out, (uint64_t)ABS((int64_t)id), id < 0, width, ' ');
	g_string_append_c(out, after);
}

static void append_heading(const struct heading *heading, uint32_t shown, bool padded, bool nanoseconds,
			   GString *out)
{
	static const char *const modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = { "",  "K", "U", "H",
									      "G", "g", "",  "" };
	const uint64_t second_ns = 1000000000;

	if (shown & SHOW(COMM)) {
		for (size_t width = padded ? strlen(heading->comm) : 16; width < 16; width++)
			g_string_append_c(out, ' ');
		g_string_append_c(g_string_append(out, heading->comm), ' ');
	}
	if (shown & SHOW(PID))
		append_id(out, heading->pid, 5, shown & SHOW(TID) ? '/' : ' ');
	if (shown & SHOW(TID))
		append_id(out, heading->tid, shown & SHOW(PID) ? -5 : 5, ' ');
	if (shown & SHOW(CPU) && heading->cpu != NO_CPU) {
		append_number(g_string_append_c(out, '['), heading->cpu, false, 3, '0');
		g_string_append(out, "] ");
	}
	if (shown & SHOW(MISC))
		g_string_append_printf(out, "%-6s", modes[heading->misc & PERF_RECORD_MISC_CPUMODE_MASK]);
	if (shown & SHOW(TIME)) {
		append_number(out, heading->time_ns / second_ns, false, 5, ' ');
		append_number(g_string_append_c(out, '.'),
			      heading->time_ns % second_ns / (nanoseconds ? 1 : 1000), false,
			      nanoseconds ? 9 : 6, '0');
		g_string_append(out, ": ");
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
	g_string_append_c(g_string_append(out, text), '\n');
}

static void append_symbol(const struct frame *frame, bool with_offset, GString *out)
{
	g_string_append(out, frame->symbol ? frame->symbol : "[unknown]");
	if (with_offset && frame->symbol && !frame->is_mark)
		g_string_append_printf(out, "+0x%" PRIx64, frame->offset);
}

static void append_place(const struct pipeline *pipeline, uint32_t site, uint32_t shown, GString *out)
{
	const struct frame *frame = names_frame(pipeline->names, site);
	struct site place = sites_at(&pipeline->sites, site);

	if (shown & SHOW(SYM))
		append_symbol(frame, shown & SHOW(SYMOFF), g_string_append_c(out, ' '));
	if (!(shown & (SHOW(DSO) | SHOW(DSOFF))) || frame->is_inlined)
		return;
	g_string_append_printf(out, " (%s", frame->path);
	if (shown & SHOW(DSOFF) && frame->is_in_dso && place.dso)
		g_string_append_printf(out, "+0x%" PRIx64, place.file_off);
	g_string_append_c(out, ')');
}

static char *format_frame(const struct pipeline *pipeline, uint32_t shown, uint32_t id)
{
	const struct frame *frame = names_frame(pipeline->names, id);
	struct site site = sites_at(&pipeline->sites, id);
	GString *text = g_string_new(NULL);

	g_string_append_printf(text, "%16" PRIx64, frame->is_mark ? 0 : site.address);
	append_place(pipeline, id, shown, text);
	if (site_is_loop(&site))
		g_string_append_printf(text, " %u iterations, %u cycles", site_loop_iterations(&site),
				       site_loop_cycles(&site));
	if (shown & SHOW(SRCLINE) && !frame->is_mark)
		g_string_append_printf(text, "\n  %s", names_source_line(pipeline->names, id));
	if (frame->is_inlined)
		g_string_append(text, " (inlined)");
	return g_string_free(text, FALSE);
}

static void append_frame(const struct script_printer *printer, const struct event_layout *layout,
			 uint32_t site, GString *out)
{
	if (site >= layout->frames->len)
		g_ptr_array_set_size(layout->frames, (int)site + 1);
	if (!layout->frames->pdata[site])
		layout->frames->pdata[site] = format_frame(printer->pipeline, layout->shown, site);
	g_string_append(out, layout->frames->pdata[site]);
}

static void append_frames(const struct script_printer *printer, const struct event_layout *layout,
			  const struct attributed *at, GString *out)
{
	const struct stacks *stacks = &printer->pipeline->stacks;

	append_frame(printer, layout, at->site, g_string_append(out, layout->with_stack ? "\n\t" : " "));
	if (!layout->with_stack)
		return;
	for (uint32_t stack = at->callers; stack != NO_STACK; stack = stacks_caller(stacks, stack))
		append_frame(printer, layout, stacks_site(stacks, stack),
			     g_string_append_len(out, "\n\t", 2));
	g_string_append_c(out, '\n');
}

struct pointer_context {
	const struct pipeline *pipeline;
	const struct kernel *kernel;
};

static bool name_pointer(void *pointer, uint64_t address, struct kernel_function_name *ret)
{
	const struct pointer_context *context = pointer;
	struct kernel_layout *layout =
		kernel_layouts_get(names_kernels(context->pipeline->names), context->kernel);
	struct kernel_hit hit = kernel_layout_find_data(layout, address);

	*ret = (struct kernel_function_name){ hit.symbol, hit.module, address - hit.symbol_offset };
	return hit.symbol;
}

/* A tracepoint is that of the kernel that recorded it, whatever its sample says was running. */
static void append_trace(const struct script_printer *printer, const struct script_sample *sample,
			 GString *out)
{
	const struct pipeline *pipeline = printer->pipeline;
	const struct event *event = pipeline_event(pipeline, sample->at.event);
	struct pointer_context context = { pipeline, sites_at(&pipeline->sites, sample->at.site).kernel };

	if (!event->origins && !machine_is_host(context.kernel->machine))
		context.kernel = pipeline->machines->host->kernel;
	g_autofree char *fields = text_printable(tracing_format_fields(
		printer->tracing, event, sample->raw, &(struct pointer_namer){ name_pointer, &context }));
	g_string_append(out, fields);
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
			append_place(printer->pipeline, extras->address_site, shown, out);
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
			      uint32_t site, GString *out)
{
	const struct frame *frame = names_frame(printer->pipeline->names, site);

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
		append_branch_end(printer, shown, branch->from, at->from_site,
				  g_string_append(out, shown & SHOW(BRSTACK) ? " " : ""));
		append_branch_end(printer, shown, branch->to, at->to_site, g_string_append_c(out, '/'));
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
					 names_read_code(printer->pipeline->names, sample->at.site,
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
	const struct machine *machine = names_frame(pipeline->names, sample->at.site)->machine;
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
		append_number(out, sample->period, false, 10, ' ');
		g_string_append_c(out, ' ');
	}
	if (shown & SHOW(EVENT))
		g_string_append(out, layout->name);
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
