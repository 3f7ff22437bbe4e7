#include "host/perfdata/event.h"

#include "host/base/text.h"
#include "host/perfdata/event_names.h"

static void event_destroy(void *pointer)
{
	struct event *event = pointer;
	g_free(event->name);
	g_array_unref(event->ids);
	g_clear_pointer(&event->origins, g_hash_table_unref);
	g_free(event);
}

/* GLib's hashes of 64 bits use only the lower half. */
static guint id_hash(const void *id)
{
	return (guint)(*(const uint64_t *)id * 0x9e3779b97f4a7c15 >> 32);
}

void event_list_init(struct event_list *list)
{
	*list = (struct event_list){
		.events = g_ptr_array_new_with_free_func(event_destroy),
		.by_id = g_hash_table_new_full(id_hash, g_int64_equal, g_free, NULL),
	};
}

void event_list_deinit(struct event_list *list)
{
	g_ptr_array_unref(list->events);
	g_hash_table_unref(list->by_id);
}

struct event *event_list_add(struct event_list *list, const struct perf_event_attr *attr)
{
	struct event *event = g_new(struct event, 1);

	*event = (struct event){
		.attr = *attr,
		.name = event_name_from_attr(attr),
		.index = list->events->len,
		.ids = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
	};
	g_ptr_array_add(list->events, event);
	return event;
}

void event_list_add_ids(struct event_list *list, struct event *event, struct cursor ids)
{
	while (cursor_left(&ids) >= sizeof(uint64_t)) {
		uint64_t id = cursor_u64(&ids);
		g_array_append_val(event->ids, id);
		g_hash_table_insert(list->by_id, g_memdup2(&id, sizeof(id)), event);
	}
}

struct event *event_list_find(const struct event_list *list, uint64_t id)
{
	return g_hash_table_lookup(list->by_id, &id);
}

void event_rename(struct event *event, const char *name)
{
	g_free(event->name);
	event->name = text_printable(name);
}

/* All events of a recording keep the id in one place, so the first one's layout serves. 0 is no id. */
/* A call would pass the cursor by way of the stack, and that stalls. */
G_ALWAYS_INLINE static inline uint64_t record_id(const struct perf_event_attr *attr, uint32_t record_type,
						 struct cursor body)
{
	uint64_t fields = attr->sample_type;
	bool fixed_place = fields & PERF_SAMPLE_IDENTIFIER;

	if (!fixed_place && !(fields & PERF_SAMPLE_ID))
		return 0;
	if (record_type == PERF_RECORD_SAMPLE) {
		uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
		cursor_take_array(&body, fixed_place ? 0 : count_fields(fields & before), 8);
	} else if (attr->sample_id_all) {
		uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
		size_t from_end = 8 * (1 + (fixed_place ? 0 : count_fields(fields & after)));
		cursor_take(&body, cursor_left(&body) - from_end);
	} else {
		return 0;
	}
	return body.overrun ? 0 : cursor_u64(&body);
}

void event_set_origin(struct event *event, uint64_t id, struct origin origin)
{
	if (!event->origins)
		event->origins = g_hash_table_new_full(id_hash, g_int64_equal, g_free, g_free);
	g_hash_table_insert(event->origins, g_memdup2(&id, sizeof(id)), g_memdup2(&origin, sizeof(origin)));
}

struct origin event_origin(const struct event *event, uint32_t record_type, const struct cursor *bytes)
{
	uint64_t id = record_id(&event->attr, record_type, cursor_rest(bytes));

	if (!id && event->ids->len) /* An only event needs no ids in its records. */
		id = g_array_index(event->ids, uint64_t, 0);
	const struct origin *origin = g_hash_table_lookup(event->origins, &id);
	return origin ? *origin : (struct origin){ 0 };
}

static struct event *find_recent(struct event_list *list, uint64_t id)
{
	struct recent_id *recent = &list->recent[id % G_N_ELEMENTS(list->recent)];

	if (recent->id != id || !recent->event)
		*recent = (struct recent_id){ id, event_list_find(list, id) };
	return recent->event;
}

struct event *event_list_match(struct event_list *list, uint32_t record_type, const struct cursor *bytes)
{
	struct event *first = event_list_at(list, 0);
	uint64_t id = list->events->len > 1 ? record_id(&first->attr, record_type, cursor_rest(bytes)) : 0;
	struct event *event = id ? find_recent(list, id) : NULL;

	if (!id || (!event && record_type != PERF_RECORD_SAMPLE))
		return first;
	if (event)
		return event;
	if (!list->unknown) {
		list->unknown = event_list_add(list, &first->attr);
		event_rename(list->unknown, "[unknown]");
	}
	return list->unknown;
}

/* Compilers fill bit fields from the other end of each byte on a machine of the other byte order. */
static uint8_t reverse_bits(uint8_t byte)
{
	uint8_t reversed = 0;
	for (int bit = 0; bit < 8; bit++)
		reversed |= (uint8_t)((byte >> bit & 1) << (7 - bit));
	return reversed;
}

struct perf_event_attr event_attr_parse(struct cursor cur)
{
	struct perf_event_attr attr = { 0 };

	attr.type = cursor_u32(&cur);
	cursor_u32(&cur);
	attr.size = sizeof(attr);
	attr.config = cursor_u64(&cur);
	attr.sample_period = cursor_u64(&cur);
	attr.sample_type = cursor_u64(&cur);
	attr.read_format = cursor_u64(&cur);
	uint8_t *flags =
		(uint8_t *)&attr + offsetof(struct perf_event_attr, read_format) + sizeof(attr.read_format);
	for (int i = 0; i < 8; i++)
		flags[i] = cur.swap ? reverse_bits(cursor_u8(&cur)) : cursor_u8(&cur);
	attr.wakeup_events = cursor_u32(&cur);
	attr.bp_type = cursor_u32(&cur);
	attr.config1 = cursor_u64(&cur);
	attr.config2 = cursor_u64(&cur);
	attr.branch_sample_type = cursor_u64(&cur);
	attr.sample_regs_user = cursor_u64(&cur);
	attr.sample_stack_user = cursor_u32(&cur);
	attr.clockid = (int32_t)cursor_u32(&cur);
	attr.sample_regs_intr = cursor_u64(&cur);
	return attr;
}
