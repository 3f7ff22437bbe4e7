#include "guest/linux/threads/kernel_log.h"

#include "guest/linux/threads/thread_layout.h"
#include "host/base/clock.h"

#include <inttypes.h>

enum {
	STATE_SHIFT = 62, /* A descriptor's id has its state above it. */
	COMMITTED = 1,
	FINALIZED = 2,
	MOST_BITS = 31,
	LONGEST_RECORD = 2048,
	NO_DATA = 1, /* In a position. */
};

struct log_ring {
	uint64_t descs_gva, infos_gva, data_gva;
	uint32_t count_bits, size_bits;
};

/* A block of text starts with its record's id. One that would cross the ring's end lies at its start. */
static void add_record(struct linux_reader *reader, const struct log_ring *ring, uint64_t id, GString *log)
{
	const struct log_offsets *at = &reader->info->threads->log;
	uint64_t index = id % (UINT64_C(1) << ring->count_bits),
		 desc = ring->descs_gva + index * at->sizeof_desc,
		 info = ring->infos_gva + index * at->sizeof_info;
	uint64_t state = linux_reader_word(reader, desc + at->state_var) ^ id,
		 begin = linux_reader_word(reader, desc + at->begin),
		 next = linux_reader_word(reader, desc + at->next),
		 time_ns = linux_reader_word(reader, info + at->ts_nsec);
	uint64_t ring_size = UINT64_C(1) << ring->size_bits, block = ring->data_gva + begin % ring_size;
	size_t length = (uint16_t)linux_reader_word(reader, info + at->text_len);
	char text[LONGEST_RECORD + 1] = "";

	if ((state != (uint64_t)COMMITTED << STATE_SHIFT && state != (uint64_t)FINALIZED << STATE_SHIFT) ||
	    begin & NO_DATA)
		return;
	if (begin / ring_size != next / ring_size && next % ring_size)
		block = ring->data_gva;
	if (linux_reader_word(reader, block) != id ||
	    !linux_reader_read(reader, block + sizeof(id), text, MIN(length, LONGEST_RECORD)))
		return;
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	for (char **line = lines; *line; line++)
		g_string_append_printf(log, "[%5" PRIu64 ".%06" PRIu64 "] %s\n", time_ns / SECOND_NS,
				       time_ns % SECOND_NS / 1000, *line);
}

GString *kernel_log_read(struct linux_reader *reader, size_t records)
{
	const struct thread_layout *layout = reader->info->threads;
	const struct log_offsets *at = &layout->log;

	if (!at->sizeof_desc || !layout->prb_gva)
		return NULL;
	GString *log = g_string_new(NULL);
	uint64_t prb = linux_reader_word(reader, layout->prb_gva),
		 head_id = linux_reader_word(reader, prb + at->head_id);
	struct log_ring ring = { linux_reader_word(reader, prb + at->descs),
				 linux_reader_word(reader, prb + at->infos),
				 linux_reader_word(reader, prb + at->data),
				 (uint32_t)linux_reader_word(reader, prb + at->count_bits),
				 (uint32_t)linux_reader_word(reader, prb + at->size_bits) };
	while (records-- && ring.count_bits <= MOST_BITS && ring.size_bits <= MOST_BITS)
		add_record(reader, &ring, (head_id - records) % (UINT64_C(1) << STATE_SHIFT), log);
	return log;
}
