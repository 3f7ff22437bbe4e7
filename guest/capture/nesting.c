#include "guest/capture/nesting.h"

#include "guest/capture/capture.h"

#include <bpf/libbpf.h>
#include <errno.h>

struct nesting {
	struct ring_buffer *ring;
	GArray *cpus; /* A GQueue of struct nested_sample for each. */
};

static GQueue *queue_of(struct nesting *nesting, uint32_t cpu)
{
	if (cpu >= nesting->cpus->len)
		g_array_set_size(nesting->cpus, cpu + 1);
	return &g_array_index(nesting->cpus, GQueue, cpu);
}

static int on_nested_sample(void *context, void *bytes, size_t size)
{
	g_queue_push_tail(queue_of(context, ((const struct nested_sample *)bytes)->cpu),
			  g_memdup2(bytes, size));
	return 0;
}

struct error *nesting_create(int map_fd, struct nesting **ret)
{
	g_autofree struct nesting *nesting = g_new(struct nesting, 1);

	nesting->ring = ring_buffer__new(map_fd, on_nested_sample, nesting, NULL);
	if (!nesting->ring)
		return error_from_errno(errno, "cannot map the BPF ring");
	nesting->cpus = g_array_new(FALSE, TRUE, sizeof(GQueue));
	*ret = TAKE(nesting);
	return NULL;
}

void nesting_destroy(struct nesting *nesting)
{
	for (uint32_t cpu = 0; cpu < nesting->cpus->len; cpu++)
		g_queue_clear_full(queue_of(nesting, cpu), g_free);
	g_array_unref(nesting->cpus);
	ring_buffer__free(nesting->ring);
	g_free(nesting);
}

bool nesting_has(struct nesting *nesting, const struct record *sample)
{
	bool is_nested = false;

	ring_buffer__consume(nesting->ring);
	GQueue *queue = queue_of(nesting, sample->cpu);
	for (const struct nested_sample *next;
	     (next = g_queue_peek_head(queue)) && next->time_ns <= sample->time_ns;) {
		is_nested = next->tid == (uint32_t)sample->tid;
		g_free(g_queue_pop_head(queue));
	}
	return is_nested;
}
