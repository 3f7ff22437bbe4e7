#include "host/perfdata/notes/device_notes.h"

#include "host/base/bytes.h"

void device_range_put(struct note *note, const struct device_range *range)
{
	bytes_put_u8(note->payload, range->is_ports);
	bytes_put_u64(note->payload, range->start);
	bytes_put_u64(note->payload, range->size);
	bytes_put_string(note->payload, range->name);
}

bool device_range_next(struct cursor *ranges, struct device_range *ret)
{
	if (!cursor_left(ranges))
		return false;
	ret->is_ports = cursor_u8(ranges);
	ret->start = cursor_u64(ranges);
	ret->size = cursor_u64(ranges);
	ret->name = cursor_string(ranges);
	return !ranges->overrun;
}

void disk_counters_put(struct note *note, const struct disk_counters *disk)
{
	const uint64_t *const figures[] = { disk->requests, disk->bytes, disk->busy_ns, disk->request_limits,
					    disk->byte_limits };

	bytes_put_string(note->payload, disk->name);
	for (size_t i = 0; i < G_N_ELEMENTS(figures) * DISK_DIRECTIONS; i++)
		bytes_put_varint(note->payload, figures[i / DISK_DIRECTIONS][i % DISK_DIRECTIONS]);
}

bool disk_counters_next(struct cursor *disks, struct disk_counters *ret)
{
	uint64_t *const figures[] = { ret->requests, ret->bytes, ret->busy_ns, ret->request_limits,
				      ret->byte_limits };

	if (!cursor_left(disks))
		return false;
	ret->name = cursor_string(disks);
	for (size_t i = 0; i < G_N_ELEMENTS(figures) * DISK_DIRECTIONS; i++)
		figures[i / DISK_DIRECTIONS][i % DISK_DIRECTIONS] = cursor_varint(disks);
	return !disks->overrun;
}
