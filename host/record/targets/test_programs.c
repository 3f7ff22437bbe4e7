#include "host/record/targets/test_programs.h"

#include "host/base/clock.h"
#include "host/exits/traces.h"
#include "host/machine/locations.h"
#include "host/record/tracepoint_formats.h"
#include "host/system/procfs.h"

#define REREAD_INTERVAL_NS SECOND_NS

enum {
	MIN_PERCENT_IN_PROGRAM = 90,
	MOST_PROCESSES = 1 << 16,
	MOST_RANGES = 1024,
};

struct code_range {
	uint64_t start, size;
};

struct evidence {
	GArray *code; /* struct code_range: the process's executable files. */
	uint64_t addresses, in_program, last_ns, next_read_ns;
	bool has_high_address;
};

struct test_programs {
	struct traces traces;
	GHashTable *processes; /* struct evidence, by pid. */
};

static void evidence_destroy(void *pointer)
{
	g_array_unref(((struct evidence *)pointer)->code);
	g_free(pointer);
}

struct test_programs *test_programs_create(const struct event_list *events)
{
	struct test_programs *programs = g_new(struct test_programs, 1);

	tracepoint_formats_init_traces(events, &programs->traces);
	programs->processes = g_hash_table_new_full(NULL, NULL, NULL, evidence_destroy);
	return programs;
}

void test_programs_destroy(struct test_programs *programs)
{
	traces_deinit(&programs->traces);
	g_hash_table_unref(programs->processes);
	g_free(programs);
}

static gboolean has_no_guest(void *pid, void *evidence, void *context)
{
	return !((struct evidence *)evidence)->addresses;
}

static struct evidence *evidence_of(struct test_programs *programs, int32_t pid)
{
	struct evidence *evidence = g_hash_table_lookup(programs->processes, GINT_TO_POINTER(pid));

	if (evidence)
		return evidence;
	if (g_hash_table_size(programs->processes) == MOST_PROCESSES)
		g_hash_table_foreach_remove(programs->processes, has_no_guest, NULL);
	evidence = g_new0(struct evidence, 1);
	evidence->code = g_array_new(FALSE, FALSE, sizeof(struct code_range));
	g_hash_table_insert(programs->processes, GINT_TO_POINTER(pid), evidence);
	return evidence;
}

static bool is_in_program(const struct evidence *evidence, uint64_t address)
{
	for (size_t i = 0; i < evidence->code->len; i++) {
		const struct code_range *range = &g_array_index(evidence->code, struct code_range, i);
		if (address - range->start < range->size)
			return true;
	}
	return false;
}

/* The kernel calls anonymous memory "//anon". */
static void add_code(struct evidence *evidence, const char *path, struct code_range range)
{
	if (path[0] == '/' && path[1] != '/' && evidence->code->len < MOST_RANGES)
		g_array_append_val(evidence->code, range);
}

void test_programs_add_map(struct test_programs *programs, const struct map_record *map)
{
	if (map->executable)
		add_code(evidence_of(programs, map->pid), map->path,
			 (struct code_range){ map->start, map->size });
}

static void read_maps(struct evidence *evidence, int32_t pid)
{
	g_autofree char *text = procfs_read(NULL, "/proc/%d/maps", pid);
	struct procfs_map map;

	if (text && *text)
		g_array_set_size(evidence->code, 0);
	for (char *rest = text; procfs_next_map(&rest, &map);) {
		if (map.executable)
			add_code(evidence, map.path, (struct code_range){ map.start, map.size });
	}
}

static void add_address(struct test_programs *programs, const struct record *sample, uint64_t address)
{
	struct evidence *evidence = evidence_of(programs, sample->pid);

	evidence->addresses++;
	evidence->last_ns = sample->time_ns;
	evidence->has_high_address |= address_is_high(address);
	if (evidence->has_high_address)
		return;
	if (!is_in_program(evidence, address) && sample->time_ns >= evidence->next_read_ns) {
		read_maps(evidence, sample->pid);
		evidence->next_read_ns = sample->time_ns + REREAD_INTERVAL_NS;
	}
	evidence->in_program += is_in_program(evidence, address);
}

/* A pid that is used again, or a process that execs, starts with no evidence. */
static void forget_guest(struct test_programs *programs, int32_t pid, uint64_t time_ns)
{
	struct evidence *evidence = g_hash_table_lookup(programs->processes, GINT_TO_POINTER(pid));

	if (evidence && evidence->addresses && evidence->last_ns < time_ns)
		g_hash_table_remove(programs->processes, GINT_TO_POINTER(pid));
}

void test_programs_observe(struct test_programs *programs, const struct record *record)
{
	if (record->type == PERF_RECORD_FORK)
		forget_guest(programs, record->task.tid, record->time_ns);
	else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		forget_guest(programs, record->comm.pid, record->time_ns);
	if (record->type != PERF_RECORD_SAMPLE || record->event->index >= programs->traces.count)
		return;
	struct trace trace = { record, &programs->traces.layouts[record->event->index] };
	if (trace.layout->kind == TRACE_EXIT && trace_has(trace, FIELD_ADDRESS))
		add_address(programs, record, trace_get(trace, FIELD_ADDRESS));
	else if (cpumode_is_guest(record_cpumode(record)))
		add_address(programs, record, record->sample.ip);
}

bool test_programs_has(const struct test_programs *programs, int32_t pid)
{
	const struct evidence *evidence = g_hash_table_lookup(programs->processes, GINT_TO_POINTER(pid));

	return evidence && evidence->addresses && !evidence->has_high_address &&
	       evidence->in_program * 100 >= evidence->addresses * MIN_PERCENT_IN_PROGRAM;
}
