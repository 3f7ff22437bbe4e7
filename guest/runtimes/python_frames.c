#include "guest/runtimes/python_frames.h"

#include "guest/capture/capture.h"

enum {
	MOST_PYTHON_THREADS = 1024
};

static uint64_t word(const struct address_space *space, uint64_t address)
{
	uint64_t value;

	return address_space_read(space, address, &value, sizeof(value)) ? value : 0;
}

static uint64_t find_thread(const struct address_space *space, const struct python_process *python,
			    uint64_t self)
{
	uint64_t thread = word(space, python->threads);

	for (int i = 0; thread && i < MOST_PYTHON_THREADS;
	     i++, thread = word(space, thread + PYTHON_THREAD_NEXT)) {
		if (python_is_thread(word(space, thread + python->offsets.thread_id), self))
			return thread;
	}
	return 0;
}

static uint64_t read_stamp(const struct address_space *space, const struct python_offsets *at, uint64_t code)
{
	uint64_t stamp =
		python_stamp(word(space, code + at->code_serial), word(space, code + PYTHON_CODE_FILENAME));

	stamp = python_stamp(stamp, word(space, code + PYTHON_CODE_LINETABLE));
	return python_stamp(stamp, word(space, word(space, code + PYTHON_CODE_QUALNAME) + at->text));
}

GArray *python_frames_read(const struct address_space *space, const struct python_process *python,
			   uint64_t thread_pointer)
{
	const struct python_offsets *at = &python->offsets;
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct python_frame));
	uint64_t thread = find_thread(space, python, thread_pointer);
	uint64_t c_frame = thread ? word(space, thread + at->current_frame) : 0;
	uint64_t frame = c_frame && at->has_c_frame ? word(space, c_frame + at->c_frame_current) : c_frame;

	for (; frame && frames->len < CAPTURE_PYTHON_FRAMES;
	     frame = word(space, frame + at->frame_previous)) {
		uint8_t entry = 0;
		address_space_read(space, frame + at->frame_entry, &entry, sizeof(entry));
		struct python_frame read = { .anchor = entry < at->entry_value ? 0
						       : at->entry_is_on_stack ? frame
									       : c_frame };
		if (read.anchor != frame) {
			read.code = word(space, frame + at->frame_code) & ~(uint64_t)PYTHON_REFERENCE_TAG;
			read.stamp = read_stamp(space, at, read.code);
			read.instruction = word(space, frame + PYTHON_FRAME_INSTRUCTION);
		}
		if (read.anchor && !at->entry_is_on_stack)
			c_frame = word(space, c_frame + at->c_frame_previous);
		g_array_append_val(frames, read);
	}
	return frames;
}
