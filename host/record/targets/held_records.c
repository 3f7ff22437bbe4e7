#include "host/record/targets/held_records.h"

#include "host/base/bytes.h"
#include "host/base/clock.h"

/* A process that has ended may have samples in a ring that is yet to be drained, or a child with its maps. */
#define KEPT_AFTER_EXIT_NS (2 * SECOND_NS)

enum {
	MOST_FOR_A_PROCESS = 256 << 10,
	MOST_IN_ALL = 32 << 20,
	MOST_ANCESTORS = 4,
};

enum held_kind {
	HELD_BIRTH,
	HELD_EXEC,
	HELD_MAP,
	HELD_OTHER,
};

struct held_record {
	enum held_kind kind;
	int32_t parent_pid; /* Of a birth. */
	uint64_t time_ns;
	uint32_t size, time_offset;
	uint8_t bytes[];
};

struct history {
	struct held_records *held;
	GPtrArray *records;
	size_t size;
	uint64_t exit_ns, last_ns;
};

struct held_records {
	GHashTable *histories; /* By pid. */
	size_t size;
	uint64_t next_expiry_ns;
};

static void history_destroy(void *pointer)
{
	struct history *history = pointer;

	history->held->size -= history->size;
	g_ptr_array_unref(history->records);
	g_free(history);
}

struct held_records *held_records_create(void)
{
	struct held_records *held = g_new0(struct held_records, 1);

	held->histories = g_hash_table_new_full(NULL, NULL, NULL, history_destroy);
	return held;
}

void held_records_destroy(struct held_records *held)
{
	g_hash_table_unref(held->histories);
	g_free(held);
}

/* A history that is dropped for its size loses its exec, and the process is then described from /proc. */
static struct history *history_with_room(struct held_records *held, int32_t pid)
{
	if (held->size > MOST_IN_ALL)
		g_hash_table_remove_all(held->histories);
	struct history *history = g_hash_table_lookup(held->histories, GINT_TO_POINTER(pid));
	if (history && history->size <= MOST_FOR_A_PROCESS)
		return history;
	history = g_new(struct history, 1);
	*history = (struct history){ held, g_ptr_array_new_with_free_func(g_free) };
	g_hash_table_insert(held->histories, GINT_TO_POINTER(pid), history);
	return history;
}

static enum held_kind kind_of(const struct record *record)
{
	if (record->type == PERF_RECORD_FORK && record->task.pid == record->task.tid)
		return HELD_BIRTH;
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		return HELD_EXEC;
	return record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2 ? HELD_MAP : HELD_OTHER;
}

void held_records_add(struct held_records *held, int32_t pid, const struct record *record,
		      const uint8_t *bytes, size_t size)
{
	struct history *history = history_with_room(held, pid);
	struct held_record *copy = g_malloc(sizeof(*copy) + size);
	size_t fields_from_time =
		count_fields(record_trailer_fields(record->event) & ~(uint64_t)PERF_SAMPLE_TID);

	*copy = (struct held_record){ kind_of(record), .time_ns = record->time_ns, (uint32_t)size,
				      (uint32_t)(size - fields_from_time * sizeof(uint64_t)) };
	copy->parent_pid = copy->kind == HELD_BIRTH ? record->task.parent_pid : 0;
	memcpy(copy->bytes, bytes, size);
	g_ptr_array_add(history->records, copy);
	history->size += sizeof(*copy) + size;
	held->size += sizeof(*copy) + size;
	history->last_ns = MAX(history->last_ns, record->time_ns);
	if (record->type == PERF_RECORD_EXIT && record->task.tid == pid)
		history->exit_ns = record->time_ns;
	else if (copy->kind == HELD_BIRTH && record->time_ns > history->exit_ns)
		history->exit_ns = 0;
}

static int compare_times(const void *left, const void *right)
{
	const struct held_record *a = *(struct held_record *const *)left,
				 *b = *(struct held_record *const *)right;
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* The part of a pid's history that belongs to one program. */
struct life {
	const GPtrArray *records; /* Or NULL. */
	const struct held_record *birth; /* Or NULL. */
	size_t first; /* Its exec, or else what follows its birth. */
	bool has_exec;
};

static struct life find_life(const struct held_records *held, int32_t pid, uint64_t time_ns)
{
	struct history *history = g_hash_table_lookup(held->histories, GINT_TO_POINTER(pid));

	if (!history)
		return (struct life){ 0 };
	struct life life = { history->records };
	g_ptr_array_sort(history->records, compare_times);
	for (size_t i = 0; i < history->records->len; i++) {
		const struct held_record *record = history->records->pdata[i];
		if (record->time_ns > time_ns)
			break;
		if (record->kind == HELD_BIRTH)
			life = (struct life){ history->records, record, i + 1 };
		else if (record->kind == HELD_EXEC)
			life = (struct life){ history->records, life.birth, i, true };
	}
	return life;
}

/* Returns where the copy starts. */
static size_t put_record(const struct held_record *record, uint64_t earliest_ns, GByteArray *out)
{
	size_t start = out->len;
	uint64_t time_ns = MAX(record->time_ns, earliest_ns);

	bytes_put(out, record->bytes, record->size);
	memcpy(out->data + start + record->time_offset, &time_ns, sizeof(time_ns));
	return start;
}

/* A hypervisor that has forked into the background has its code from a process that is gone. */
static bool put_inheritance(const struct held_records *held, struct life life, int32_t heir, uint64_t time_ns,
			    GByteArray *out)
{
	struct life lives[MOST_ANCESTORS + 1] = { life };
	size_t oldest = 0;

	for (; !lives[oldest].has_exec; oldest++) {
		const struct held_record *birth = lives[oldest].birth;
		if (!birth || oldest == MOST_ANCESTORS)
			return false;
		lives[oldest + 1] = find_life(held, birth->parent_pid, birth->time_ns);
	}
	for (; oldest; oldest--) {
		for (size_t i = lives[oldest].first; i < lives[oldest].records->len; i++) {
			const struct held_record *record = lives[oldest].records->pdata[i];
			if (record->time_ns > lives[oldest - 1].birth->time_ns || record->kind == HELD_OTHER)
				continue;
			size_t start = put_record(record, time_ns, out);
			memcpy(out->data + start + RECORD_HEADER_SIZE, (int32_t[]){ heir, heir },
			       2 * sizeof(heir));
		}
	}
	return true;
}

bool held_records_release(struct held_records *held, int32_t pid, uint64_t time_ns, GByteArray *out)
{
	struct life life = find_life(held, pid, time_ns);

	if (life.birth)
		put_record(life.birth, time_ns, out);
	bool is_whole = put_inheritance(held, life, pid, time_ns, out);
	for (size_t i = life.first; life.records && i < life.records->len; i++) {
		const struct held_record *record = life.records->pdata[i];
		put_record(record, time_ns, out);
		is_whole |= record->kind == HELD_EXEC;
	}
	g_hash_table_remove(held->histories, GINT_TO_POINTER(pid));
	return is_whole;
}

static gboolean has_expired(void *pid, void *pointer, void *time_ns)
{
	const struct history *history = pointer;

	return history->exit_ns && history->last_ns + KEPT_AFTER_EXIT_NS < *(const uint64_t *)time_ns;
}

void held_records_expire(struct held_records *held, uint64_t time_ns)
{
	if (time_ns < held->next_expiry_ns)
		return;
	g_hash_table_foreach_remove(held->histories, has_expired, &time_ns);
	held->next_expiry_ns = time_ns + SECOND_NS;
}
