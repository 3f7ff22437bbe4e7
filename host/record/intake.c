#include "host/record/intake.h"

#include "host/exits/traces.h"
#include "host/machine/sites.h"
#include "host/perfdata/chain.h"
#include "host/perfdata/record_encode.h"
#include "host/record/exclusion.h"

enum {
	RESERVE_SHARE = 16,
	MOST_RESERVED = 8 << 20,
};

enum selection {
	ALL_RECORDS,
	ONLY_SAMPLES,
	ALL_BUT_SAMPLES,
};

/* Samples stop short of the limit, to leave room for what names them. */
static bool fills_file(const struct intake *intake, size_t size)
{
	return writer_size(intake->writer) + size >
	       intake->size_limit - MIN(intake->size_limit / RESERVE_SHARE, MOST_RESERVED);
}

/* Where the mode bit is stale, an operating system's kernel is known by its addresses. */
static bool is_in_user(const struct intake *intake, const struct record *sample)
{
	unsigned mode = record_cpumode(sample);

	if (cpumode_is_guest(mode) && intake->guest_mode_is_stale &&
	    !test_programs_has(intake->test_programs, sample->pid))
		return !address_is_high(sample->sample.ip);
	return mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_GUEST_USER;
}

static void count(struct intake *intake, const struct record *record)
{
	void *pid = GINT_TO_POINTER(record->pid);

	if (record->type == PERF_RECORD_SAMPLE)
		intake->last_sample_ns = MAX(intake->last_sample_ns, record->time_ns);
	if (record->type == PERF_RECORD_LOST)
		intake->lost += record->lost;
	else if (record->type == PERF_RECORD_SAMPLE && record->event->is_support)
		intake->exits += g_str_equal(record->event->name, trace_types[TRACE_EXIT].name);
	else if (record->type == PERF_RECORD_SAMPLE && cpumode_is_guest(record_cpumode(record)))
		g_hash_table_insert(
			intake->guest_samples, pid,
			GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(intake->guest_samples, pid)) +
					 1));
	else if (record->type == PERF_RECORD_SAMPLE)
		intake->host_samples++;
}

static void keep(struct intake *intake, const struct record *record, const uint8_t *bytes, size_t size)
{
	intake->full |= fills_file(intake, size);
	if (!intake->full || (record->type != PERF_RECORD_SAMPLE &&
			      writer_size(intake->writer) + size <= intake->size_limit)) {
		writer_add_bytes(intake->writer, bytes, size);
		count(intake, record);
	}
}

/* The kernel gives a guest's sample no chain, and one that nothing else gave one must not pass for whole. */
static void keep_as_cut(struct intake *intake, const struct record *sample, bool is_nested,
			const uint8_t *bytes)
{
	bool in_user = record_cpumode(sample) == PERF_RECORD_MISC_GUEST_USER;
	g_autoptr(GByteArray) changed = g_byte_array_new();
	struct chain chain;

	chain.count = 0;
	chain_add_uncaptured(&chain, in_user ? PERF_CONTEXT_GUEST_USER : PERF_CONTEXT_GUEST_KERNEL,
			     sample->sample.ip, is_nested);
	record_encode_with_chain(sample, bytes, chain.words, chain.count, changed);
	keep(intake, sample, changed->data, changed->len);
	if (!intake->full)
		drop_tally_add(intake->drops,
			       (struct drop){ sample->pid,
					      intake->why_no_stacks ? DROP_NO_SAMPLER : DROP_BEHIND, 1,
					      .detail = (char *)intake->why_no_stacks });
}

/* A sample with no chain has only its address to carry the mark. The address comes first, or after the id. */
static void keep_as_nested(struct intake *intake, const struct record *sample, const uint8_t *bytes,
			   size_t size)
{
	g_autofree uint64_t *words = g_memdup2(bytes, size);

	words[sample->event->attr.sample_type & PERF_SAMPLE_IDENTIFIER ? 2 : 1] = CONTEXT_NESTED;
	keep(intake, sample, (const uint8_t *)words, size);
}

static void add_from_kernel(struct intake *intake, const struct record *record, const uint8_t *bytes,
			    size_t size)
{
	struct stack_source *stacks = intake->stacks;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	bool in_guest = is_sample && cpumode_is_guest(record_cpumode(record));
	bool is_nested = in_guest && stacks && stacks->methods->is_nested(stacks, record);

	if (stacks && record->type == PERF_RECORD_LOST)
		stacks->methods->note_loss(stacks, record->cpu);
	if ((is_sample && intake->full) || !vm_watch_observe(intake->watch, record))
		return;
	test_programs_observe(intake->test_programs, record);
	if (is_sample && record->event->is_support && !record->event->is_host_wide)
		quota_watch_add(intake->quotas, record->pid, record->tid, record->time_ns);
	if (in_guest && !is_nested)
		intake->on_guest_sample.run(intake->on_guest_sample.context, record);
	if (!target_filter_pass(intake->filter, record, (uint8_t *)bytes, size) ||
	    (is_sample && exclusion_drops(record, is_in_user(intake, record))))
		return;
	if (is_sample && !record->event->is_support && stacks &&
	    stacks->methods->take(stacks, record, is_nested, bytes, size))
		intake->lent++;
	else if (in_guest && record->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		keep_as_cut(intake, record, is_nested, bytes);
	else if (is_nested)
		keep_as_nested(intake, record, bytes, size);
	else
		keep(intake, record, bytes, size);
}

static void tell_of_map(struct intake *intake, const struct record *record, const uint8_t *bytes, size_t size)
{
	if (record->type != PERF_RECORD_MMAP2)
		return;
	test_programs_add_map(intake->test_programs, &record->map);
	if (intake->stacks)
		intake->stacks->methods->note_map(intake->stacks, record, bytes, size);
}

/* Stacks are captured at the exits of other VMs too. */
static void add_from_stacks(struct intake *intake, const struct record *record, const uint8_t *bytes,
			    size_t size)
{
	if (record->type != PERF_RECORD_SAMPLE || !record->event->is_support ||
	    vm_watch_has(intake->watch, record->pid))
		keep(intake, record, bytes, size);
}

static void for_each_record(struct intake *intake, const GByteArray *records, enum selection selection,
			    void (*add)(struct intake *intake, const struct record *record,
					const uint8_t *bytes, size_t size))
{
	struct cursor cur = cursor_make(records->data, records->len, false);

	while (cursor_left(&cur)) {
		const uint8_t *start = cur.data + cur.pos;
		struct record_header header = record_header_parse(&cur);
		struct cursor body = cursor_slice(&cur, header.size - RECORD_HEADER_SIZE, 1);
		struct record record;
		if (cur.overrun)
			return;
		if (selection == (header.type == PERF_RECORD_SAMPLE ? ALL_BUT_SAMPLES : ONLY_SAMPLES))
			continue;
		record.type = header.type;
		record.pid = HOST_PID;
		if (header.type == RECORD_NOTE ||
		    record_parse(event_list_match(intake->events, header.type, &body), header, &body,
				 &record))
			add(intake, &record, start, header.size);
	}
}

/* The last samples that fit may need maps from a ring that comes after theirs. */
void intake_add(struct intake *intake, GByteArray *records)
{
	g_autoptr(GByteArray) descriptions = g_byte_array_new();
	bool may_fill = fills_file(intake, records->len);

	if (intake->tells_of_maps)
		for_each_record(intake, records, ALL_BUT_SAMPLES, tell_of_map);
	if (may_fill)
		for_each_record(intake, records, ALL_BUT_SAMPLES, add_from_kernel);
	for_each_record(intake, records, may_fill ? ONLY_SAMPLES : ALL_RECORDS, add_from_kernel);
	target_filter_end_drain(intake->filter, descriptions);
	for_each_record(intake, descriptions, ALL_RECORDS, keep);
}

bool intake_add_finished(struct intake *intake)
{
	if (!intake->stacks)
		return true;
	g_autoptr(GByteArray) records = g_byte_array_new();
	uint64_t returned = intake->stacks->methods->collect(intake->stacks, records);
	for_each_record(intake, records, ALL_RECORDS, add_from_stacks);
	return returned >= intake->lent_at_round;
}

void intake_end_round(struct intake *intake)
{
	writer_end_round(intake->writer);
	intake->lent_at_round = intake->lent;
}
