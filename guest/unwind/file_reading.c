#include "guest/unwind/file_reading.h"

#include "guest/memory/page_digests.h"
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

static void read_batch(struct file_reading *reading)
{
	const struct guest_file *file = reading->file;
	uint64_t first = (reading->pages_left - 1) / BATCH_PAGES * BATCH_PAGES,
		 count = reading->pages_left - first;
	uint64_t found = file->cache->read_pages(file->cache->context, file, first, count,
						 reading->bytes + first * GUEST_PAGE);

	reading->lacks_pages |= (uint64_t)__builtin_popcountll(found) != count;
	reading->pages_left = first;
	for (uint64_t offset = first * GUEST_PAGE; reading->digests && found;
	     found >>= 1, offset += GUEST_PAGE) {
		if (found & 1)
			page_digests_add(reading->digests, offset, reading->bytes + offset,
					 MIN(file->size - offset, GUEST_PAGE));
	}
}

static bool wants_more(const struct file_reading *reading)
{
	return reading->file->cache && reading->pages_left && (reading->digests || !reading->lacks_pages);
}

/* The end of a program is the least likely to be cached, so a miss shows soonest from there. */
bool file_reading_step(struct file_reading *reading)
{
	if (!reading->bytes) {
		reading->pages_left = (reading->file->size + GUEST_PAGE - 1) / GUEST_PAGE;
		reading->bytes = g_malloc(reading->pages_left * GUEST_PAGE);
		reading->digests = reading->file->build_id.size ? NULL : page_digests_create();
		if (!is_unchanged(reading, &reading->status))
			return false;
	}
	for (int i = 0; i < STEP_SIZE / GUEST_PAGE / BATCH_PAGES && wants_more(reading); i++)
		read_batch(reading);
	return wants_more(reading);
}

struct cached_content file_reading_finish(struct file_reading *reading)
{
	bool holds =
		reading->bytes && !reading->pages_left && is_unchanged(reading, &(struct file_status){ 0 });
	struct cached_content content = {
		holds && !reading->lacks_pages ? g_bytes_new_take(TAKE(reading->bytes), reading->file->size)
					       : NULL,
		holds ? TAKE(reading->digests) : page_digests_create()
	};

	file_reading_deinit(reading);
	return content;
}

void file_reading_deinit(struct file_reading *reading)
{
	g_free(reading->bytes);
	g_clear_pointer(&reading->digests, g_array_unref);
	*reading = (struct file_reading){ 0 };
}
