#include "host/machine/devices.h"

#include "host/base/text.h"

enum {
	MOST_RANGES = 4096
};

static bool has_range(const GArray *ranges, const struct device_range *range)
{
	for (size_t i = 0; i < ranges->len; i++) {
		const struct device_range *known = &g_array_index(ranges, struct device_range, i);
		if (known->name == range->name && known->start == range->start &&
		    known->size == range->size && known->is_ports == range->is_ports)
			return true;
	}
	return false;
}

bool devices_apply(GArray **ranges, GStringChunk *strings, const struct note *note)
{
	struct cursor cur = note_payload(note);

	*ranges = *ranges ? *ranges : g_array_new(FALSE, FALSE, sizeof(struct device_range));
	for (struct device_range range; (*ranges)->len < MOST_RANGES && device_range_next(&cur, &range);) {
		range.name = text_intern(strings, range.name);
		g_array_append_vals(*ranges, &range, !has_range(*ranges, &range));
	}
	return !cur.overrun;
}

/* A name grows while a booting guest's drivers bind, from "virtio" to "virtio-blk vda". */
static bool extends(const char *name, const char *start)
{
	return g_str_has_prefix(name, start) && strchr(" -", name[strlen(start)]);
}

const char *devices_find(const GArray *ranges, bool is_port, uint64_t address)
{
	const char *name = NULL;

	for (size_t i = 0; ranges && i < ranges->len; i++) {
		const struct device_range *range = &g_array_index(ranges, struct device_range, i);
		if (range->is_ports != is_port || address - range->start >= range->size)
			continue;
		if (name && !extends(range->name, name) && !extends(name, range->name))
			return NULL;
		name = name && extends(name, range->name) ? name : range->name;
	}
	return name;
}
