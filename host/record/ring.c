#include "host/record/ring.h"

#include "host/base/bytes.h"

#include <errno.h>
#include <sys/mman.h>

struct error *ring_init(struct ring *ring, int fd, size_t pages)
{
	size_t size = (pages + 1) * (size_t)getpagesize();
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return error_from_errno(
			errno,
			"cannot map a buffer of %zu pages (lower -m, or raise kernel.perf_event_mlock_kb)",
			pages);
	*ring = (struct ring){ memory, size, fd };
	return NULL;
}

void ring_deinit(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, ring->mapped_size);
}

void ring_drain(const struct ring *ring, GByteArray *out)
{
	struct perf_event_mmap_page *control = ring->control;

	if (!control)
		return;
	const uint8_t *data = (const uint8_t *)control + control->data_offset;
	uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	uint64_t start = control->data_tail % control->data_size, size = head - control->data_tail;
	uint64_t before_wrap = MIN(size, control->data_size - start);

	bytes_put(out, data + start, before_wrap);
	bytes_put(out, data, size - before_wrap);
	__atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
}
