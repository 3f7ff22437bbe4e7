#include "guest/vm/result_checker.h"

#include "host/base/clock.h"
#include "host/machine/machine_notes.h"
#include "host/perfdata/notes/code_notes.h"
#include "host/perfdata/notes/device_notes.h"
#include "host/perfdata/notes/task_notes.h"
#include "host/perfdata/notes/vcpu_notes.h"

enum {
	BLOCK_SIZE = 1024,
	MOST_BLOCKS = 1 << 16, /* Of each kind, for one VM. */
	/* The reader gives numbers from the top of the range to tasks of its own. */
	MOST_BLOCKS_IN_ALL = INT32_MAX / BLOCK_SIZE,
	MOST_TABLES = 1 << 16,
	MOST_TABLE_BYTES = 256 << 20,
	MOST_MODULES =
		1 << 19, /* In all of one VM's kernel notes. The reader has a limit for all VMs together. */
};

enum number_kind {
	TASK_NUMBER,
	SPACE_NUMBER,
	FILE_NUMBER,
	CHAIN_NUMBER,
	NUMBER_KINDS,
};

struct result_checker {
	int32_t pid;
	uint64_t since_ns;
	struct number_blocks *blocks;
	GArray *block_starts[NUMBER_KINDS]; /* The recording's number for the start of each of the worker's
					       blocks. */
	GPtrArray *frames; /* The tables that no kernel note has followed yet. */
	GArray *tables; /* The recording's number for each earlier table, by the worker's number less one. */
	uint64_t table_bytes, modules;
	bool has_kernel;
	bool is_refuted; /* The note or chain in hand is not acceptable. */
};

struct result_checker *result_checker_create(int32_t pid, uint64_t since_ns, struct number_blocks *blocks)
{
	struct result_checker *checker = g_new(struct result_checker, 1);

	*checker = (struct result_checker){ pid, since_ns, blocks,
					    .frames = g_ptr_array_new_with_free_func(
						    (GDestroyNotify)g_bytes_unref),
					    .tables = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
	for (size_t kind = 0; kind < NUMBER_KINDS; kind++)
		checker->block_starts[kind] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	return checker;
}

void result_checker_destroy(struct result_checker *checker)
{
	for (size_t kind = 0; kind < NUMBER_KINDS; kind++)
		g_array_unref(checker->block_starts[kind]);
	g_ptr_array_unref(checker->frames);
	g_array_unref(checker->tables);
	g_free(checker);
}

void result_checker_allow_time(struct result_checker *checker, uint64_t time_ns)
{
	checker->since_ns = MIN(checker->since_ns, time_ns);
}

static bool require(struct result_checker *checker, bool condition)
{
	checker->is_refuted |= !condition;
	return condition;
}

/* 0 stands for none on both sides. A worker counts from 1, so it never needs a block but the next. */
static uint32_t renumber(struct result_checker *checker, enum number_kind kind, uint64_t number)
{
	GArray *starts = checker->block_starts[kind];
	uint64_t block = (number - 1) / BLOCK_SIZE;

	if (number && block == starts->len && block < MOST_BLOCKS &&
	    checker->blocks->count < MOST_BLOCKS_IN_ALL)
		g_array_append_vals(starts, &(uint32_t){ checker->blocks->count++ * BLOCK_SIZE + 1 }, 1);
	if (!number || !require(checker, block < starts->len))
		return 0;
	return g_array_index(starts, uint32_t, block) + (uint32_t)((number - 1) % BLOCK_SIZE);
}

/* No marker may lead to the host's addresses, and no number to another guest's task or chain. */
static void copy_chain(struct result_checker *checker, struct cursor words, struct chain *ret)
{
	ret->count = 0;
	require(checker, words.size % sizeof(uint64_t) == 0 && words.size <= sizeof(ret->words));
	while (cursor_left(&words) && !checker->is_refuted) {
		uint64_t word = ret->words[ret->count++] = cursor_u64(&words);
		if (word != CONTEXT_TASK && word != CONTEXT_LATER)
			require(checker, !address_is_marker(word) || word == PERF_CONTEXT_GUEST_KERNEL ||
						 word == PERF_CONTEXT_GUEST_USER || word == CONTEXT_CUT ||
						 word == CONTEXT_NESTED);
		else if (require(checker, cursor_left(&words)))
			ret->words[ret->count++] =
				renumber(checker, word == CONTEXT_TASK ? TASK_NUMBER : CHAIN_NUMBER,
					 cursor_u64(&words));
	}
}

static struct error *verdict(const struct result_checker *checker, const char *what)
{
	return checker->is_refuted ? error_new("gave %s that is damaged or past a limit", what) : NULL;
}

struct error *result_checker_pass_chain(struct result_checker *checker, struct cursor words,
					struct chain *ret)
{
	copy_chain(checker, words, ret);
	require(checker, ret->count && address_is_marker(ret->words[0]));
	return verdict(checker, "a call chain");
}

static struct note *copy_task(struct result_checker *checker, const struct note *note)
{
	struct task_note task;

	if (!task_note_decode(note, &task))
		return NULL;
	task.number = renumber(checker, TASK_NUMBER, task.number);
	task.space = renumber(checker, SPACE_NUMBER, task.space);
	return task_note_encode(checker->pid, &task);
}

static struct note *copy_map(struct result_checker *checker, const struct note *note)
{
	struct task_map_note map;

	if (!task_map_note_decode(note, &map) || !map.space || !map.file)
		return NULL;
	map.space = renumber(checker, SPACE_NUMBER, map.space);
	map.file = renumber(checker, FILE_NUMBER, map.file);
	return task_map_note_encode(checker->pid, &map);
}

static struct note *copy_file(struct result_checker *checker, const struct note *note)
{
	struct task_file_note file;

	if (!task_file_note_decode(note, &file) || !file.number)
		return NULL;
	return guest_note_file(checker->pid, renumber(checker, FILE_NUMBER, file.number), file.path,
			       &file.build_id);
}

static struct note *copy_names(struct result_checker *checker, const struct note *note)
{
	struct task_names_note names;

	if (!task_names_note_decode(note, &names) || !names.file)
		return NULL;
	struct note *copy = guest_note_names(checker->pid, renumber(checker, FILE_NUMBER, names.file),
					     names.bias, names.unresolved_reason);
	for (struct task_function function; task_function_next(&names.functions, &function);)
		guest_note_put_function(copy, function.file_off, function.size, function.name);
	require(checker, !names.functions.overrun);
	return copy;
}

static struct note *copy_entries(struct result_checker *checker, const struct note *note)
{
	struct cursor entries;
	uint32_t file = renumber(checker, FILE_NUMBER, task_entries_open(note, &entries));
	struct note *copy = task_entries_note(note->kind, checker->pid, file);

	for (struct task_entry entry; task_entry_next(&entries, &entry);)
		task_entry_put(copy, entry.file_off, entry.bytes.data, entry.bytes.size);
	require(checker, file && !entries.overrun);
	return copy;
}

static struct note *copy_chains(struct result_checker *checker, const struct note *note)
{
	struct note *copy = note_create(NOTE_CHAINS, checker->pid, 0);
	struct cursor chains = note_payload(note);
	struct chain words;

	for (struct numbered_chain chain;
	     numbered_chain_next(&chains, &chain) && require(checker, chain.number);) {
		copy_chain(checker, chain.words, &words);
		guest_note_put_chain(copy, renumber(checker, CHAIN_NUMBER, chain.number), words.words,
				     words.count);
	}
	require(checker, !chains.overrun);
	return copy;
}

static struct note *copy_programs(struct result_checker *checker, const struct note *note)
{
	struct note *copy = note_create(NOTE_PROGRAMS, checker->pid, note->time_ns);
	struct cursor changes = note_payload(note);

	for (struct program_change change; program_change_next(&changes, &change);)
		program_change_put(copy, &change);
	require(checker, !changes.overrun);
	return copy;
}

static struct note *copy_code(struct result_checker *checker, const struct note *note)
{
	struct note *copy = saved_text_note(checker->pid);
	struct cursor functions = note_payload(note);

	for (struct saved_function function; saved_function_next(&functions, &function);)
		saved_text_note_add(copy, function.address, function.bytes, function.size);
	require(checker, !functions.overrun);
	return copy;
}

static struct note *copy_devices(struct result_checker *checker, const struct note *note)
{
	struct note *copy = note_create(NOTE_DEVICES, checker->pid, note->time_ns);
	struct cursor ranges = note_payload(note);

	for (struct device_range range; device_range_next(&ranges, &range);)
		device_range_put(copy, &range);
	require(checker, !ranges.overrun);
	return copy;
}

static struct note *copy_problem(struct result_checker *checker, const struct note *note)
{
	const char *problem;

	return note_text_decode(note, &problem) ? machine_note_problem(checker->pid, note->time_ns, problem)
						: NULL;
}

static struct note *copy_event(struct result_checker *checker, const struct note *note)
{
	struct event_note event;
	struct chain chain;

	if (!event_note_decode(note, &event))
		return NULL;
	copy_chain(checker, event.chain, &chain);
	require(checker, !chain.count || address_is_marker(chain.words[0]));
	event.chain = cursor_make(chain.words, chain.count * sizeof(*chain.words), false);
	return event_note_encode(checker->pid, note->time_ns, &event);
}

static void hold_table(struct result_checker *checker, const struct note *note)
{
	struct symbols_note table;

	if (require(checker, symbols_note_decode(note, &table) &&
				     table.number == checker->tables->len + checker->frames->len + 1 &&
				     table.number <= MOST_TABLES &&
				     (checker->table_bytes += table.size) <= MOST_TABLE_BYTES))
		g_ptr_array_add(checker->frames, g_bytes_new(table.frame, table.size));
}

static void renumber_table(struct result_checker *checker, uint32_t *number)
{
	*number = *number && *number <= checker->tables->len
			  ? g_array_index(checker->tables, uint32_t, *number - 1)
			  : 0;
}

/* A table that has been given a number must be written, since another VM may then refer to it. */
static void pass_kernel(struct result_checker *checker, uint64_t time_ns, struct kernel_note *kernel,
			const struct guest_sink *sink)
{
	g_autoptr(GPtrArray) notes = note_list_create();

	for (size_t i = 0; i < checker->frames->len; i++)
		g_array_append_vals(
			checker->tables,
			&(uint32_t){ table_numbers_add(sink->tables, checker->frames->pdata[i], notes) }, 1);
	g_ptr_array_set_size(checker->frames, 0);
	renumber_table(checker, &kernel->text.table);
	renumber_table(checker, &kernel->variables);
	for (size_t i = 0; i < kernel->modules->len; i++)
		renumber_table(checker, &kernel_note_module(kernel, i)->table);
	g_ptr_array_add(notes, kernel_note_encode(checker->pid, time_ns, kernel));
	SCOPED(kernel_symbols_release)
	struct kernel_symbols *outline = kernel_symbols_from_note(kernel, NULL);
	sink->add_kernel(sink->context, outline, notes);
	checker->has_kernel = kernel->text.size;
}

static void take_kernel(struct result_checker *checker, const struct note *note,
			const struct guest_sink *sink)
{
	SCOPED(kernel_note_deinit) struct kernel_note kernel = { 0 };

	if (require(checker, kernel_note_decode(note, &kernel) &&
				     (checker->modules += kernel.modules->len) <= MOST_MODULES))
		pass_kernel(checker, note->time_ns, &kernel, sink);
}

struct error *result_checker_pass_note(struct result_checker *checker, uint64_t time_ns, uint64_t latest_ns,
				       struct cursor payload, const struct guest_sink *sink)
{
	static struct note *(*const copiers[])(struct result_checker *, const struct note *) = {
		[NOTE_PROBLEM] = copy_problem,	 [NOTE_TASK] = copy_task,
		[NOTE_TASK_MAP] = copy_map,	 [NOTE_TASK_FILE] = copy_file,
		[NOTE_TASK_NAMES] = copy_names,	 [NOTE_CHAINS] = copy_chains,
		[NOTE_PROGRAMS] = copy_programs, [NOTE_CODE] = copy_code,
		[NOTE_EVENT] = copy_event,	 [NOTE_TASK_LINES] = copy_entries,
		[NOTE_TASK_CODE] = copy_entries, [NOTE_DEVICES] = copy_devices,
	};
	uint32_t kind = cursor_u32(&payload);
	struct cursor rest = cursor_rest(&payload);
	struct note note = { (uint16_t)kind, checker->pid, CLAMP(time_ns, checker->since_ns, latest_ns),
			     .payload = &(GByteArray){ (uint8_t *)rest.data, (guint)rest.size } };
	SCOPED(note_release) struct note *copy = NULL;

	if (kind == NOTE_SYMBOLS)
		hold_table(checker, &note);
	else if (kind == NOTE_KERNEL)
		take_kernel(checker, &note, sink);
	else if (require(checker, kind < G_N_ELEMENTS(copiers) && copiers[kind]))
		require(checker, (copy = copiers[kind](checker, &note)));
	if (copy && !checker->is_refuted)
		sink->add_note(sink->context, copy);
	return verdict(checker, "a note");
}

void result_checker_end_kernel(struct result_checker *checker, const char *problem,
			       const struct guest_sink *sink)
{
	SCOPED(note_release) struct note *note = machine_note_problem(checker->pid, now_ns(), problem);
	SCOPED(kernel_note_deinit)
	struct kernel_note none = { .modules = g_array_new(FALSE, FALSE, sizeof(struct region_note)) };

	g_ptr_array_set_size(checker->frames, 0);
	if (checker->has_kernel)
		pass_kernel(checker, note->time_ns, &none, sink);
	sink->add_note(sink->context, note);
}
