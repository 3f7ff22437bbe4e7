#include "host/record/synthesis/batches.h"

#include "host/machine/machine_notes.h"

struct batch {
	GByteArray *records;
	enum {
		BATCH_OTHER,
		BATCH_KERNEL,
		BATCH_HOST_MAPS,
		BATCH_GUEST_TEXT,
		BATCH_GUEST_MODULES,
	} kind;
	int32_t pid;
	uint64_t time_ns;
	uint64_t text_start, text_size;
};

struct batches {
	GAsyncQueue *queue;
	struct table_numbers *tables;

	/* For the thread that drains. */
	GHashTable *with_kernel; /* The pids of the machines that have one in the file. */
	bool lacks_tables;
	GByteArray *host_maps; /* Those that wait. */
	bool has_host_maps; /* The file has. */
	uint64_t host_text_start, host_text_size;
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
	batches->host_maps = g_byte_array_new();
	return batches;
}

void batches_destroy(struct batches *batches)
{
	g_async_queue_unref(batches->queue);
	table_numbers_destroy(batches->tables);
	g_hash_table_unref(batches->with_kernel);
	g_byte_array_unref(batches->host_maps);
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

void batches_add_host_maps(struct batches *batches, const struct kernel_symbols *kernel, GByteArray *records)
{
	push(batches, (struct batch){ records, BATCH_HOST_MAPS, .text_start = kernel ? kernel->text.start : 0,
				      .text_size = kernel ? kernel->text.size : 0 });
}

void batches_add_guest_maps(struct batches *batches, const struct kernel_symbols *kernel, GByteArray *text,
			    GByteArray *modules)
{
	push(batches, (struct batch){ text, BATCH_GUEST_TEXT, .text_start = kernel->text.start });
	push(batches, (struct batch){ modules, BATCH_GUEST_MODULES });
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
	push(batches,
	     (struct batch){ encode_kernel(batches, pid, time_ns, kernel), BATCH_KERNEL, pid, time_ns });
}

void batches_add_kernel_notes(struct batches *batches, const GPtrArray *notes)
{
	const struct note *kernel = notes->pdata[notes->len - 1];

	push(batches, (struct batch){ note_list_encode(notes), BATCH_KERNEL, kernel->pid, kernel->time_ns });
}

struct table_numbers *batches_tables(struct batches *batches)
{
	return batches->tables;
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

static void hold_host_maps(struct batches *batches, const struct batch *batch)
{
	g_byte_array_append(batches->host_maps, batch->records->data, batch->records->len);
	if (batch->text_size) {
		batches->host_text_start = batch->text_start;
		batches->host_text_size = batch->text_size;
	}
}

/* The host's modules and BPF programs come and go among the addresses that guests' modules have. */
static bool meets_host_maps(const struct batches *batches, const struct batch *batch)
{
	return batches->has_host_maps &&
	       (batch->kind == BATCH_GUEST_MODULES ||
		(batch->kind == BATCH_GUEST_TEXT &&
		 batch->text_start - batches->host_text_start < batches->host_text_size));
}

void batches_drain(struct batches *batches, const struct batch_sink *sink)
{
	for (struct batch *batch; (batch = g_async_queue_try_pop(batches->queue)); batch_destroy(batch)) {
		if (batch->kind == BATCH_KERNEL)
			write_kernel(batches, batch, sink);
		else if (batch->kind == BATCH_HOST_MAPS)
			hold_host_maps(batches, batch);
		else if (!meets_host_maps(batches, batch))
			sink->write(sink->context, batch->records);
	}
	if (sink->is_opening)
		return;
	batches->has_host_maps = true;
	if (batches->host_maps->len)
		sink->write(sink->context, batches->host_maps);
	g_byte_array_set_size(batches->host_maps, 0);
}

struct table_numbers *batches_later_tables(struct batches *batches)
{
	return table_numbers_create_after(batches->tables);
}
