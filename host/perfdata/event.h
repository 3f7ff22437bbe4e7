/* The events of a recording, and which of them a record belongs to. The list owns its events. */
#pragma once

#include "host/base/cursor.h"
#include "host/perfdata/format.h"

#include <glib.h>

/* Where the records of one id were made, for those that perf inject has merged in from a guest. */
struct origin {
	int32_t machine_pid; /* 0 for the host. */
	int32_t vcpu;
};

/* The offsets of a sample's fixed-size leading fields. A missing field's lies past the end of any record. */
struct sample_layout {
	uint32_t id, ip, pid, time, address, cpu, period;
	uint32_t size;
};

struct event {
	struct perf_event_attr attr; /* In our byte order and of our size, whatever the file's were. */
	struct sample_layout layout;
	char *name;
	uint32_t index;
	GArray *ids; /* uint64_t: one for each CPU or thread that it was opened on. */
	uint64_t samples, guest_samples;
	GHashTable *origins; /* By id. NULL for an event of the host. */
	/*
	 * For the event of perf record --off-cpu, the time that its closing totals get; else 0. See
	 * off_cpu.h.
	 */
	uint64_t off_cpu_end_ns;
	bool is_auxiliary; /* Added by --exits or --off-cpu, and no profile of its own. */
	const char *filter; /* For the recorder: the kernel may leave out the hits that fail it. Or NULL. */
	bool is_host_wide; /* For the recorder: it is opened on all CPUs, whatever the target. */
	bool is_counted; /* For the recorder: it is opened once and never enabled, and BPF makes its samples.
			  */
};

struct event_list {
	GPtrArray *events;
	GHashTable *by_id;
	struct recent_id {
		uint64_t id;
		struct event *event;
	} recent[256];
	struct event *unknown; /* For ids that no event claims. Not in the list until one is met. */
};

/* The number of bits in a sample_type. Few are set, so this beats libgcc's popcount. */
static inline size_t count_fields(uint64_t fields)
{
	size_t count = 0;
	for (; fields; fields &= fields - 1)
		count++;
	return count;
}

void event_list_init(struct event_list *list);
void event_list_deinit(struct event_list *list);

static inline struct event *event_list_at(const struct event_list *list, uint32_t index)
{
	return g_ptr_array_index(list->events, index);
}

/* The event starts with the name that its attributes imply. */
struct event *event_list_add(struct event_list *list, const struct perf_event_attr *attr);
/* Gives @event the 64-bit ids that remain in @ids. */
void event_list_add_ids(struct event_list *list, struct event *event, struct cursor ids);
struct event *event_list_find(const struct event_list *list, uint64_t id); /* Or NULL. */
/* For event_list_match_id(): one that has not been met lately. */
struct event *event_list_match_anew(struct event_list *list, uint64_t id);

/* Where a sample's id lies, or a place past its end if no id is needed. All events keep it in one place. */
static inline uint32_t event_list_id_offset(const struct event_list *list)
{
	return list->events->len == 1 ? INT32_MAX : event_list_at(list, 0)->layout.id;
}

/* The event of a sample with this id. 0 is no id. */
static inline struct event *event_list_match_id(struct event_list *list, uint64_t id)
{
	const struct recent_id *recent = &list->recent[id % G_N_ELEMENTS(list->recent)];

	return G_LIKELY(recent->id == id && recent->event) ? recent->event : event_list_match_anew(list, id);
}

/* The event of the kernel's record whose body is @bytes. The list must not be empty. */
struct event *event_list_match(struct event_list *list, uint32_t record_type, const struct cursor *bytes);

void event_set_origin(struct event *event, uint64_t id, struct origin origin);
/* For an event that has origins. */
struct origin event_origin(const struct event *event, uint32_t record_type, struct cursor bytes);

/* Computes event->layout. Call it after any change to attr.sample_type. */
void event_lay_out(struct event *event);
void event_rename(struct event *event, const char *name);

/* Reads attributes of any size or byte order: all that remains in @cur. */
struct perf_event_attr event_attr_parse(struct cursor cur);
