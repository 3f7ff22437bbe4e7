#include "host/record/record_filter.h"

#include "host/arch/arch.h"
#include "host/exits/traces.h"
#include "host/machine/locations.h"
#include "host/perfdata/chain.h"
#include "host/perfdata/guest_waits.h"
#include "host/perfdata/record_encode.h"
#include "host/record/targets/exclusion.h"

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
static bool fills_file(const struct record_filter *filter, size_t size)
{
	return writer_size(filter->writer) + size >
	       filter->size_limit - MIN(filter->size_limit / RESERVE_SHARE, MOST_RESERVED);
}

/* Where the mode bit is stale, an operating system's kernel is known by its addresses. */
static bool is_in_user(const struct record_filter *filter, const struct record *sample)
{
	unsigned mode = record_cpumode(sample);

	if (cpumode_is_guest(mode) && filter->guest_mode_is_stale &&
	    !test_programs_has(filter->test_programs, sample->pid))
		return !address_is_high(sample->sample.ip);
	return mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_GUEST_USER;
}

static void count(struct record_filter *filter, const struct record *record)
{
	void *pid = GINT_TO_POINTER(record->pid);

	if (record->type == PERF_RECORD_SAMPLE)
		filter->last_sample_ns = MAX(filter->last_sample_ns, record->time_ns);
	if (record->type == PERF_RECORD_LOST)
		filter->lost += record->lost;
	else if (record->type == PERF_RECORD_SAMPLE && event_has_waits(record->event))
		filter->waits++;
	else if (record->type == PERF_RECORD_SAMPLE && record->event->is_auxiliary)
		filter->exits += g_str_equal(record->event->name, trace_types[TRACE_EXIT].name);
	else if (record->type == PERF_RECORD_SAMPLE && cpumode_is_guest(record_cpumode(record)))
		g_hash_table_insert(
			filter->guest_samples, pid,
			GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(filter->guest_samples, pid)) +
					 1));
	else if (record->type == PERF_RECORD_SAMPLE)
		filter->host_samples++;
}

static void keep(struct record_filter *filter, const struct record *record, const uint8_t *bytes, size_t size)
{
	filter->full |= fills_file(filter, size);
	if (!filter->full || (record->type != PERF_RECORD_SAMPLE &&
			      writer_size(filter->writer) + size <= filter->size_limit)) {
		writer_add_bytes(filter->writer, bytes, size);
		count(filter, record);
	}
}

/* The kernel gives a guest's sample no chain, and one that nothing else gave one must not pass for whole. */
static void keep_as_cut(struct record_filter *filter, const struct record *sample, bool is_nested,
			const uint8_t *bytes)
{
	bool in_user = record_cpumode(sample) == PERF_RECORD_MISC_GUEST_USER;
	g_autoptr(GByteArray) changed = g_byte_array_new();
	struct chain chain;

	chain.count = 0;
	chain_add_uncaptured(&chain, in_user ? PERF_CONTEXT_GUEST_USER : PERF_CONTEXT_GUEST_KERNEL,
			     sample->sample.ip, is_nested);
	record_encode_with_chain(sample, bytes, chain.words, chain.count, changed);
	keep(filter, sample, changed->data, changed->len);
	if (!filter->full)
		drop_tally_add(filter->drops,
			       (struct drop){ sample->pid,
					      filter->why_no_stacks ? DROP_NO_SAMPLER : DROP_BEHIND, 1,
					      .detail = (char *)filter->why_no_stacks });
}

/* The address comes first, or after the id. */
static void set_address(const struct record *sample, void *bytes, uint64_t address)
{
	size_t word = sample->event->attr.sample_type & PERF_SAMPLE_IDENTIFIER ? 2 : 1;

	memcpy((uint8_t *)bytes + word * sizeof(address), &address, sizeof(address));
}

/* A sample with no chain has only its address to carry the mark. */
static void keep_as_nested(struct record_filter *filter, const struct record *sample, const uint8_t *bytes,
			   size_t size)
{
	g_autofree uint8_t *changed = g_memdup2(bytes, size);

	set_address(sample, changed, CONTEXT_NESTED);
	keep(filter, sample, changed, size);
}

static void add_marked(struct record_filter *filter, const struct record *record, bool is_nested,
		       const uint8_t *bytes, size_t size)
{
	struct guest_source *guests = filter->guests;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	bool in_guest = is_sample && cpumode_is_guest(record_cpumode(record));

	if (record->type == PERF_RECORD_LOST)
		guests->methods->add_loss(guests, record->cpu);
	if ((is_sample && filter->full) || !vm_watch_observe(filter->watch, record))
		return;
	test_programs_observe(filter->test_programs, record);
	if (is_sample && record->event->is_auxiliary && !record->event->is_host_wide)
		quota_watch_add(filter->quotas, record->pid, record->tid, record->time_ns);
	bool is_wanted = target_filter_pass(filter->targets, record, (uint8_t *)bytes, size) &&
			 !(is_sample && exclusion_drops(record, is_in_user(filter, record)));
	bool needs_chain = in_guest && is_wanted && record->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
	if (is_wanted &&
	    (record->type == PERF_RECORD_COMM ||
	     (is_sample && !in_guest && record->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)))
		guests->methods->add_host_record(guests, record);
	if ((in_guest &&
	     guests->methods->add_sample(guests, record, is_nested, needs_chain ? bytes : NULL)) ||
	    !is_wanted)
		return;
	if (needs_chain)
		keep_as_cut(filter, record, is_nested, bytes);
	else if (is_nested)
		keep_as_nested(filter, record, bytes, size);
	else
		keep(filter, record, bytes, size);
}

/* The kernel took it for the guest's, and so gave it no chain. */
static void add_as_host_s(struct record_filter *filter, struct record sample, struct sample_mark mark,
			  const uint8_t *bytes, size_t size)
{
	g_autoptr(GByteArray) changed = g_byte_array_new();
	uint64_t ip = mark.host_ip;
	struct chain chain;

	chain.count = 0;
	chain_add(&chain, PERF_CONTEXT_KERNEL);
	chain_add(&chain, ip);
	if (!mark.host_callers.size)
		chain_add(&chain, CONTEXT_CUT);
	while (cursor_left(&mark.host_callers))
		chain_add(&chain, cursor_u64(&mark.host_callers));
	sample.misc = (sample.misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | PERF_RECORD_MISC_KERNEL;
	sample.sample.ip = ip;
	if (sample.event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		record_encode_with_chain(&sample, bytes, chain.words, chain.count, changed);
	else
		g_byte_array_append(changed, bytes, (guint)size);
	memcpy(changed->data + offsetof(struct perf_event_header, misc), &sample.misc, sizeof(sample.misc));
	set_address(&sample, changed->data, ip);
	add_marked(filter, &sample, false, changed->data, changed->len);
}

/* It may be the host's own work for that guest, so it loses its address. */
static void add_as_unsure(struct record_filter *filter, struct record sample, const uint8_t *bytes,
			  size_t size)
{
	g_autofree uint8_t *changed = g_memdup2(bytes, size);

	filter->has_unsure_samples = true;
	sample.sample.ip = 0;
	set_address(&sample, changed, 0);
	add_marked(filter, &sample, false, changed, size);
}

static void add_from_kernel(struct record_filter *filter, const struct record *record, const uint8_t *bytes,
			    size_t size)
{
	bool in_guest = record->type == PERF_RECORD_SAMPLE && cpumode_is_guest(record_cpumode(record));
	bool is_traced = in_guest && record->event->attr.type == PERF_TYPE_TRACEPOINT;
	bool needs_mark = in_guest && arch_running()->guest_flag_outlasts_exit;
	struct sample_mark mark = { 0 };

	if (in_guest && !(needs_mark && is_traced))
		mark = filter->guests->methods->take_mark(filter->guests, record);
	if (needs_mark && !is_traced && !filter->guests->marks_nested)
		add_as_unsure(filter, *record, bytes, size);
	else if (mark.host_ip || (needs_mark && !mark.is_found))
		add_as_host_s(filter, *record, mark, bytes, size);
	else
		add_marked(filter, record, mark.is_nested, bytes, size);
}

static void hold_change(struct record_filter *filter, const struct record *record, const uint8_t *bytes,
			size_t size)
{
	if (record->type == PERF_RECORD_MMAP2 ||
	    (record->type == PERF_RECORD_FORK && !record->event->is_host_wide &&
	     record->task.pid != record->task.parent_pid))
		g_array_append_val(filter->changes, *record);
}

static int compare_times(const void *left, const void *right)
{
	uint64_t a = ((const struct record *)left)->time_ns, b = ((const struct record *)right)->time_ns;

	return (a > b) - (a < b);
}

/* A child has the maps that its parent had by then, and the rings are drained one after another. */
static void tell_of_changes(struct record_filter *filter)
{
	struct guest_source *guests = filter->guests;

	g_array_sort(filter->changes, compare_times);
	for (size_t i = 0; i < filter->changes->len; i++) {
		const struct record *record = &g_array_index(filter->changes, struct record, i);
		if (record->type == PERF_RECORD_FORK) {
			guests->methods->add_fork(guests, record->task.parent_pid, record->task.pid);
		} else {
			test_programs_add_map(filter->test_programs, &record->map);
			guests->methods->add_map(guests, &record->map);
		}
	}
	g_array_set_size(filter->changes, 0);
}

static void for_each_record(struct record_filter *filter, const GByteArray *records, enum selection selection,
			    void (*add)(struct record_filter *filter, const struct record *record,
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
		if (header.type != RECORD_NOTE &&
		    !record_parse(event_list_match(filter->events, header.type, &body), header, &body,
				  &record))
			continue;
		if (header.type == PERF_RECORD_SAMPLE)
			thinning_weigh(&filter->thinning, &record, (uint8_t *)start);
		add(filter, &record, start, header.size);
	}
}

static void add_carried(struct record_filter *filter, const struct record *sample, const uint8_t *bytes,
			size_t size)
{
	if (target_filter_may_have(filter->targets, sample->pid))
		add_from_kernel(filter, sample, bytes, size);
}

/* A sample of BPF's output only carries those that BPF has made. */
static void add_from_ring(struct record_filter *filter, const struct record *record, const uint8_t *bytes,
			  size_t size)
{
	const struct cursor *carried = &record->sample.raw;

	if (record->type != PERF_RECORD_SAMPLE || record->event->attr.type != PERF_TYPE_SOFTWARE ||
	    record->event->attr.config != PERF_COUNT_SW_BPF_OUTPUT || !record->event->is_auxiliary)
		add_from_kernel(filter, record, bytes, size);
	else
		for_each_record(filter, &(GByteArray){ (uint8_t *)carried->data, (guint)carried->size },
				ALL_RECORDS, add_carried);
}

/* The last samples that fit may need maps from a ring that comes after theirs. */
void record_filter_add(struct record_filter *filter, GByteArray *records)
{
	g_autoptr(GByteArray) descriptions = g_byte_array_new();
	bool may_fill = fills_file(filter, records->len);

	if (filter->tells_of_maps) {
		for_each_record(filter, records, ALL_BUT_SAMPLES, hold_change);
		tell_of_changes(filter);
	}
	if (may_fill)
		for_each_record(filter, records, ALL_BUT_SAMPLES, add_from_kernel);
	for_each_record(filter, records, may_fill ? ONLY_SAMPLES : ALL_RECORDS, add_from_ring);
	target_filter_end_drain(filter->targets, descriptions);
	for_each_record(filter, descriptions, ALL_RECORDS, keep);
}

void record_filter_add_sample(struct record_filter *filter, const struct record *sample, const uint8_t *bytes,
			      size_t size)
{
	keep(filter, sample, bytes, size);
}

void record_filter_add_note(struct record_filter *filter, const struct note *note)
{
	g_autoptr(GByteArray) records = g_byte_array_new();

	note_encode(note, records);
	keep(filter, &(struct record){ RECORD_NOTE }, records->data, records->len);
}
