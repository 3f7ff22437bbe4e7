#include "guest/runtimes/python_process.h"

#define DEBUG_COOKIE "xdebugpy"

enum {
	MAX_DATA_SIZE = 4 << 20,
	MOST_TRIES = 64,
	MOST_INTERPRETERS = 1 << 20,
	/* From 3.13 on, _PyRuntime starts with the cookie and a table of offsets. These are in that. */
	DEBUG_VERSION = 8,
	DEBUG_FREE_THREADED = 16,
	DEBUG_INTERPRETERS_HEAD = 40,
	DEBUG_THREADS_HEAD = 72,
};

#define SINCE_3_12 \
	.frame_previous = 8, .entry_value = 3, .entry_is_on_stack = true, .code_serial = 88, .text = 40

/* Of 64-bit builds. A minor version keeps them all its life. */
static const struct python_layout layouts[] = {
	{ 11,
	  16,
	  72,
	  184,
	  { .thread_id = 152,
	    .current_frame = 56,
	    .has_c_frame = true,
	    .c_frame_current = 8,
	    .c_frame_previous = 16,
	    .frame_code = 32,
	    .frame_previous = 48,
	    .frame_entry = 68,
	    .entry_value = 1,
	    .code_serial = 72,
	    .text = 48 } },
	{ 12,
	  72,
	  68,
	  192,
	  { .thread_id = 136,
	    .current_frame = 56,
	    .has_c_frame = true,
	    .c_frame_previous = 8,
	    .frame_entry = 70,
	    SINCE_3_12 } },
	{ 13, 0, 68, 200, { .thread_id = 152, .current_frame = 72, .frame_entry = 70, SINCE_3_12 } },
	{ 14, 0, 68, 208, { .thread_id = 152, .current_frame = 72, .frame_entry = 74, SINCE_3_12 } },
	{ 15, 0, 68, 208, { .thread_id = 176, .current_frame = 72, .frame_entry = 74, SINCE_3_12 } },
};

/* A copy of a file's writable map. _PyRuntime lies there, with the main interpreter inside it. */
struct data {
	const struct address_space *space;
	uint64_t start;
	struct cursor bytes;
};

bool python_may_be_in(const struct guest_file *file)
{
	return file->data_size && g_regex_match_simple("/(lib)?python([0-9][.0-9]*[td]*)?(\\.so[.0-9]*)?$",
						       file->path, G_REGEX_RAW, 0);
}

static uint64_t word_at(const struct data *data, uint64_t address)
{
	uint64_t offset = address - data->start;

	return offset < data->bytes.size ? cursor_peek_u64(&data->bytes, (uint32_t)offset, 0) : 0;
}

static bool has_threads(const struct data *data, uint64_t interpreter, uint64_t threads)
{
	uint64_t first = word_at(data, threads), owner;

	return first &&
	       address_space_read(data->space, first + PYTHON_THREAD_INTERP, &owner, sizeof(owner)) &&
	       owner == interpreter;
}

static bool locate_by_cookie(const struct data *data, uint64_t runtime, struct python_place *ret)
{
	uint64_t interpreter = word_at(data, runtime + word_at(data, runtime + DEBUG_INTERPRETERS_HEAD) + 8);

	for (size_t i = 0; i < G_N_ELEMENTS(layouts) && !word_at(data, runtime + DEBUG_FREE_THREADED); i++) {
		*ret = (struct python_place){ &layouts[i],
					      interpreter + word_at(data, runtime + DEBUG_THREADS_HEAD) };
		if (word_at(data, runtime + DEBUG_VERSION) >> 16 == (3 << 8 | layouts[i].minor))
			return has_threads(data, interpreter, ret->threads);
	}
	return false;
}

/* _PyRuntime has a lock, the newest interpreter, the main one and the next id, one after another. */
static bool locate_by_shape(const struct data *data, struct python_place *ret)
{
	int tries = 0;

	for (uint64_t at = data->start + data->bytes.size; at > data->start && tries < MOST_TRIES; at -= 8) {
		uint64_t interpreter = word_at(data, at);
		if (interpreter <= at || interpreter - data->start >= data->bytes.size ||
		    !word_at(data, at - 16) || !word_at(data, at - 8) ||
		    word_at(data, at + 8) - 1 >= MOST_INTERPRETERS || word_at(data, interpreter))
			continue;
		tries++;
		for (const struct python_layout *layout = layouts; layout->threads_head; layout++) {
			*ret = (struct python_place){ layout, interpreter + layout->threads_head };
			if (has_threads(data, interpreter, ret->threads))
				return true;
		}
	}
	return false;
}

bool python_locate(const struct address_space *space, const struct code_map *map, struct python_place *ret)
{
	uint64_t origin = map->start - map->file_off, size = MIN(map->file->data_size, MAX_DATA_SIZE);
	g_autofree uint8_t *bytes = g_malloc(size);
	struct data data = { space, origin + map->file->data_distance + map->file->data_size - size,
			     cursor_make(bytes, size, false) };

	address_space_read(space, data.start, bytes, size);
	const uint8_t *cookie = memmem(bytes, size, DEBUG_COOKIE, strlen(DEBUG_COOKIE));
	bool is_found = cookie ? locate_by_cookie(&data, data.start + (uint64_t)(cookie - bytes), ret)
			       : locate_by_shape(&data, ret);
	ret->threads -= is_found ? origin : 0;
	return is_found;
}
