#include "guest/unwind/file_reading.h"

#include "guest/memory/ram.h"

enum {
	STEP_SIZE = 1 << 20,
	BATCH_PAGES = 64,
};

bool file_needs_steps(const struct guest_file *file)
{
	return file->cache && file->cache->read_pages && file->size > STEP_SIZE &&
	       file->size <= MAX_CACHED_FILE_SIZE;
}

static bool is_unchanged(struct file_reading *reading, struct file_status *ret)
{
	const struct guest_file *file = reading->file;

	return file->cache && file->cache->stat(file->cache->context, file, ret) && ret->size == file->size &&
	       ret->mtime_sec == reading->status.mtime_sec;
}

/* The end of a program is the least likely to be cached, so a miss shows soonest from there. */
bool file_reading_step(struct file_reading *reading)
{
	const struct guest_file *file = reading->file;

	if (!reading->bytes) {
		reading->pages_left = (file->size + GUEST_PAGE - 1) / GUEST_PAGE;
		reading->bytes = g_malloc(reading->pages_left * GUEST_PAGE);
		if (!is_unchanged(reading, &reading->status))
			return false;
	}
	for (int i = 0; i < STEP_SIZE / GUEST_PAGE / BATCH_PAGES && reading->pages_left; i++) {
		uint64_t first = (reading->pages_left - 1) / BATCH_PAGES * BATCH_PAGES,
			 count = reading->pages_left - first;
		if (!file->cache || (uint64_t)__builtin_popcountll(file->cache->read_pages(
					    file->cache->context, file, first, count,
					    reading->bytes + first * GUEST_PAGE)) != count)
			return false;
		reading->pages_left = first;
	}
	return reading->pages_left;
}

GBytes *file_reading_finish(struct file_reading *reading)
{
	g_autofree uint8_t *bytes = TAKE(reading->bytes);

	return bytes && !reading->pages_left && is_unchanged(reading, &(struct file_status){ 0 })
		       ? g_bytes_new_take(TAKE(bytes), reading->file->size)
		       : NULL;
}
