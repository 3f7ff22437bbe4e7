#include "guest/system.h"

struct observation *observation_create(struct cursor bytes)
{
	if (bytes.size < sizeof(struct capture))
		return NULL;
	struct observation *observation = g_malloc(offsetof(struct observation, capture) + bytes.size);
	memset(observation, 0, offsetof(struct observation, capture));
	memcpy((char *)observation + offsetof(struct observation, capture), bytes.data, bytes.size);
	observation->capture.size = bytes.size - sizeof(struct capture);
	return observation;
}

void observation_destroy(struct observation *observation)
{
	if (!observation)
		return;
	observation_destroy(observation->without_sp);
	address_space_destroy(observation->space);
	g_clear_pointer(&observation->runtime_frames, g_array_unref);
	g_free(observation);
}

struct stack_memory observation_memory(const struct observation *observation)
{
	const struct capture *capture = &observation->capture;
	struct cursor bytes = cursor_make(observation + 1, capture->size, false);
	struct stack_memory memory = { .is_32_bit = capture->flags & CAPTURE_NOT_LONG_MODE };

	cursor_take_array(&bytes, capture->python_frames, sizeof(struct python_frame));
	for (size_t i = 0; i < MIN(capture->segment_count, CAPTURE_SEGMENTS); i++) {
		const struct capture_segment *segment = &capture->segments[i];
		const uint8_t *start = cursor_take(&bytes, segment->size);
		struct stack_segment *last = memory.count ? &memory.segments[memory.count - 1] : NULL;
		if (!start)
			break;
		if (last && last->address + last->size == segment->gva)
			last->size += segment->size;
		else if (memory.count < MAX_STACK_SEGMENTS)
			memory.segments[memory.count++] =
				(struct stack_segment){ segment->gva, segment->size, start };
	}
	return memory;
}
