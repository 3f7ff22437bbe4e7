#include "host/record/batches.h"

#include "host/machine/machine_notes.h"

struct batch {
	GByteArray *records;
	bool is_kernel;
	int32_t pid;
	uint64_t time_ns;
};

struct batches {
	GAsyncQueue *queue;
	struct table_numbers *tables;

	/* For the thread that drains. */
	GHashTable *with_kernel; /* The pids of the machines that have one in the file. */
	bool lacks_tables;
};

static void batch_destroy(void *pointer)
{
	struct batch *batch = pointer;

	g_byte_array_unref(batch->records);
	g_free(batch);
}

struct batches *batches_create(bool with_variables)
{
	struct batches *batches = g_new0(struct batches, 1);

	batches->queue = g_async_queue_new_full(batch_destroy);
	batches->tables = table_numbers_create(with_variables);
	batches->with_kernel = g_hash_table_new(NULL, NULL);
	return batches;
}

void batches_destroy(struct batches *batches)
{
	g_async_queue_unref(batches->queue);
	table_numbers_destroy(batches->tables);
	g_hash_table_unref(batches->with_kernel);
	g_free(batches);
}

static void push(struct batches *batches, struct batch batch)
{
	g_async_queue_push(batches->queue, g_memdup2(&batch, sizeof(batch)));
}

void batches_add(struct batches *batches, GByteArray *records)
{
	push(batches, (struct batch){ records });
}

void batches_add_note(struct batches *batches, struct note *note)
{
	GByteArray *records = g_byte_array_new();

	note_encode(note, records);
	note_destroy(note);
	batches_add(batches, records);
}

static GByteArray *encode_kernel(struct batches *batches, int32_t pid, uint64_t time_ns,
				 const struct kernel_symbols *kernel)
{
	SCOPED(kernel_symbols_release)
	struct kernel_symbols *none = kernel ? NULL : kernel_symbols_create("");
	g_autoptr(GPtrArray) notes = note_list_create();

	machine_note_kernel(pid, time_ns, kernel ? kernel : none, batches->tables, notes);
	return note_list_encode(notes);
}

void batches_add_kernel(struct batches *batches, int32_t pid, uint64_t time_ns,
			const struct kernel_symbols *kernel)
{
	push(batches, (struct batch){ encode_kernel(batches, pid, time_ns, kernel), true, pid, time_ns });
}

static void write_kernel(struct batches *batches, const struct batch *batch, const struct batch_sink *sink)
{
	void *pid = GINT_TO_POINTER(batch->pid);

	batches->lacks_tables = batches->lacks_tables || !sink->write(sink->context, batch->records);
	if (!batches->lacks_tables) {
		g_hash_table_add(batches->with_kernel, pid);
	} else if (g_hash_table_remove(batches->with_kernel, pid)) {
		g_autoptr(GByteArray) ending = encode_kernel(batches, batch->pid, batch->time_ns, NULL);
		sink->write(sink->context, ending);
	}
}

void batches_drain(struct batches *batches, const struct batch_sink *sink)
{
	for (struct batch *batch; (batch = g_async_queue_try_pop(batches->queue)); batch_destroy(batch)) {
		if (batch->is_kernel)
			write_kernel(batches, batch, sink);
		else
			sink->write(sink->context, batch->records);
	}
}

struct table_numbers *batches_later_tables(struct batches *batches)
{
	return table_numbers_create_after(batches->tables);
}
