#include "guest/capture/exit_plan.h"

static const enum traced_role roles[TRACE_KINDS] = {
	[TRACE_EXIT] = ROLE_EXIT,
	[TRACE_ENTRY] = ROLE_ENTRY,
	[TRACE_TO_HYPERVISOR] = ROLE_TO_HYPERVISOR,
	[TRACE_HALT_END] = ROLE_HALT_END,
	[TRACE_PAGE_ABSENT] = ROLE_UNCOUNTABLE,
	[TRACE_PAGE_READY] = ROLE_UNCOUNTABLE,
};

/* A fault's address shows only in an exit that is listed, and such an exit is never counted. */
static bool tells_exits_apart(enum trace_kind kind, enum trace_field field)
{
	return kind != TRACE_GUEST_FAULT && field != FIELD_NS && field != FIELD_INFO2;
}

struct traced_event exit_plan_event(const struct traces *traces, const struct event *event,
				    const struct event *counts)
{
	const struct trace_layout *layout = &traces->layouts[event->index];
	struct traced_event traced = { g_array_index(event->ids, uint64_t, 0),
				       g_array_index(counts->ids, uint64_t, 0), (uint32_t)event->attr.config,
				       roles[layout->kind],
				       layout->fields[FIELD_NS].offset / sizeof(uint32_t) };

	for (int field = 0; field < TRACE_FIELDS; field++) {
		struct field_place place = layout->fields[field];
		if (tells_exits_apart(layout->kind, (enum trace_field)field) &&
		    (size_t)place.offset + place.size <= sizeof(traced.key_mask))
			memset((uint8_t *)traced.key_mask + place.offset, 0xff, place.size);
	}
	return traced;
}
