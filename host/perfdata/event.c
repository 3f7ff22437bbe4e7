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

static uint32_t place_field(struct sample_layout *layout, bool is_there)
{
	if (!is_there)
		return INT32_MAX;
	layout->size += sizeof(uint64_t);
	return layout->size - sizeof(uint64_t);
}

void event_lay_out(struct event *event)
{
	struct sample_layout *layout = &event->layout;
	uint64_t fields = event->attr.sample_type;

	layout->size = 0;
	uint32_t identifier = place_field(layout, fields & PERF_SAMPLE_IDENTIFIER);
	layout->ip = place_field(layout, fields & PERF_SAMPLE_IP);
	layout->pid = place_field(layout, fields & PERF_SAMPLE_TID);
	layout->time = place_field(layout, fields & PERF_SAMPLE_TIME);
	layout->address = place_field(layout, fields & PERF_SAMPLE_ADDR);
	uint32_t id = place_field(layout, fields & PERF_SAMPLE_ID);
	place_field(layout, fields & PERF_SAMPLE_STREAM_ID);
	layout->cpu = place_field(layout, fields & PERF_SAMPLE_CPU);
	layout->period = place_field(layout, fields & PERF_SAMPLE_PERIOD);
	layout->id = MIN(identifier, id);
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
	event_lay_out(event);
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

static uint64_t trailer_id(const struct perf_event_attr *attr, const struct cursor *bytes)
{
	struct cursor body = cursor_rest(bytes);
	uint64_t fields = attr->sample_type, after = fields & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);

	if (!attr->sample_id_all || !(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return 0;
	cursor_take(&body, cursor_left(&body) -
				   8 * (1 + (fields & PERF_SAMPLE_IDENTIFIER ? 0 : count_fields(after))));
	return body.overrun ? 0 : cursor_u64(&body);
}

/* 0 is no id. */
static inline uint64_t record_id(const struct event *event, uint32_t record_type, const struct cursor *bytes)
{
	return record_type == PERF_RECORD_SAMPLE ? cursor_peek_u64(bytes, event->layout.id, 0)
						 : trailer_id(&event->attr, bytes);
}

void event_set_origin(struct event *event, uint64_t id, struct origin origin)
{
	if (!event->origins)
		event->origins = g_hash_table_new_full(id_hash, g_int64_equal, g_free, g_free);
	g_hash_table_insert(event->origins, g_memdup2(&id, sizeof(id)), g_memdup2(&origin, sizeof(origin)));
}

struct origin event_origin(const struct event *event, uint32_t record_type, struct cursor bytes)
{
	uint64_t id = record_id(event, record_type, &bytes);

	if (!id && event->ids->len) /* A recording with one event needs no ids in its records. */
		id = g_array_index(event->ids, uint64_t, 0);
	const struct origin *origin = g_hash_table_lookup(event->origins, &id);
	return origin ? *origin : (struct origin){ 0 };
}

static struct event *find_and_remember(struct event_list *list, uint64_t id)
{
	struct recent_id *recent = &list->recent[id % G_N_ELEMENTS(list->recent)];

	if (recent->id != id || !recent->event)
		*recent = (struct recent_id){ id, id ? event_list_find(list, id) : event_list_at(list, 0) };
	return recent->event;
}

struct event *event_list_match_anew(struct event_list *list, uint64_t id)
{
	struct event *event = find_and_remember(list, id);

	if (!event && !list->unknown) {
		list->unknown = event_list_add(list, &event_list_at(list, 0)->attr);
		event_rename(list->unknown, "[unknown]");
	}
	return event ? event : list->unknown;
}

struct event *event_list_match(struct event_list *list, uint32_t record_type, const struct cursor *bytes)
{
	if (record_type == PERF_RECORD_SAMPLE)
		return event_list_match_id(list, cursor_peek_u64(bytes, event_list_id_offset(list), 0));
	struct event *first = event_list_at(list, 0),
		     *event = find_and_remember(list,
						list->events->len > 1 ? trailer_id(&first->attr, bytes) : 0);

	return event ? event : first;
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
	attr.aux_watermark = cursor_u32(&cur);
	attr.sample_max_stack = cursor_u16(&cur);
	return attr;
}
