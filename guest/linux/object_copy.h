/* A copy of a kernel structure or array of any size, taken in one read. A member outside it reads as 0. */
#pragma once

#include "guest/memory/paging.h"
#include "host/base/cursor.h"

struct object_copy {
	uint8_t *bytes; /* A NUL follows them. */
	size_t size;
};

/* *@ret needs its deinit after a failure too, and has zeros for what could not be read. */
static inline bool object_copy_read(struct page_walker *space, uint64_t gva, size_t size,
				    struct object_copy *ret)
{
	*ret = (struct object_copy){ g_malloc0(size + 1), size };
	return page_walker_read(space, gva, ret->bytes, size);
}

static inline void object_copy_deinit(struct object_copy *object)
{
	g_free(object->bytes);
}

static inline struct cursor object_copy_at(const struct object_copy *object, uint64_t offset)
{
	return offset < object->size ? cursor_make(object->bytes + offset, object->size - offset, false)
				     : cursor_make("", 0, false);
}

static inline uint64_t object_copy_u64(const struct object_copy *object, uint64_t offset)
{
	struct cursor cur = object_copy_at(object, offset);

	return cursor_u64(&cur);
}

static inline uint32_t object_copy_u32(const struct object_copy *object, uint64_t offset)
{
	struct cursor cur = object_copy_at(object, offset);

	return cursor_u32(&cur);
}
