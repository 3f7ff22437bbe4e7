#include "guest/capture/sample_marks.h"

#include "guest/capture/capture.h"

#include <bpf/libbpf.h>
#include <errno.h>

struct sample_marks {
	struct ring_buffer *ring;
	GArray *cpus; /* For each a GQueue of GBytes: a struct marked_sample, and its frames. */
	GBytes *taken;
};

static GQueue *queue_of(struct sample_marks *marks, uint32_t cpu)
{
	if (cpu >= marks->cpus->len)
		g_array_set_size(marks->cpus, cpu + 1);
	return &g_array_index(marks->cpus, GQueue, cpu);
}

static int on_marked_sample(void *context, void *bytes, size_t size)
{
	g_queue_push_tail(queue_of(context, ((const struct marked_sample *)bytes)->cpu),
			  g_bytes_new(bytes, size));
	return 0;
}

struct error *sample_marks_create(int map_fd, struct sample_marks **ret)
{
	g_autofree struct sample_marks *marks = g_new0(struct sample_marks, 1);

	marks->ring = ring_buffer__new(map_fd, on_marked_sample, marks, NULL);
	if (!marks->ring)
		return error_from_errno(errno, "cannot map the BPF ring");
	marks->cpus = g_array_new(FALSE, TRUE, sizeof(GQueue));
	*ret = TAKE(marks);
	return NULL;
}

void sample_marks_destroy(struct sample_marks *marks)
{
	for (uint32_t cpu = 0; cpu < marks->cpus->len; cpu++)
		g_queue_clear_full(queue_of(marks, cpu), (GDestroyNotify)g_bytes_unref);
	g_bytes_unref(marks->taken);
	g_array_unref(marks->cpus);
	ring_buffer__free(marks->ring);
	g_free(marks);
}

struct sample_mark sample_marks_take(struct sample_marks *marks, const struct record *sample)
{
	struct sample_mark mark = { 0 };

	ring_buffer__consume(marks->ring);
	GQueue *queue = queue_of(marks, sample->cpu);
	while (queue->length) {
		size_t size;
		const struct marked_sample *next = g_bytes_get_data(g_queue_peek_head(queue), &size);
		if (next->time_ns > sample->time_ns)
			break;
		mark = next->tid == (uint32_t)sample->tid
			       ? (struct sample_mark){ true, next->is_nested && !next->host_ip, next->host_ip,
						       cursor_make(next + 1, size - sizeof(*next), false) }
			       : (struct sample_mark){ 0 };
		g_bytes_unref(marks->taken);
		marks->taken = g_queue_pop_head(queue);
	}
	return mark;
}
