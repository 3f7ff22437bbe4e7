#include "host/session/thread_snapshot.h"

#include "guest/vm/registry.h"
#include "host/base/clock.h"
#include "host/base/io.h"
#include "host/base/text.h"
#include "host/perfdata/notes/vm_notes.h"
#include "host/record/event_plan.h"
#include "host/record/synthesis/host_features.h"

enum {
	STEP_US = 2000
};

struct taking {
	struct thread_snapshot *snapshot;
	struct writer *writer;
};

static struct listed_guest *find_guest(const struct taking *taking, int32_t pid)
{
	struct listed_guest *guest = (struct listed_guest *)taking->snapshot->guests->data;

	while (guest->pid != pid)
		guest++;
	return guest;
}

static void add_sample(void *taking, const struct record *sample, const uint8_t *bytes, size_t size)
{
	writer_add_bytes(((struct taking *)taking)->writer, bytes, size);
}

static void add_note(void *taking, const struct note *note)
{
	writer_add_note(((struct taking *)taking)->writer, note);
}

static void add_kernel(void *taking, const struct kernel_symbols *outline, const GPtrArray *notes)
{
	for (size_t i = 0; i < notes->len; i++)
		add_note(taking, notes->pdata[i]);
}

static void add_health(void *taking, int32_t pid, enum guest_health health, const char *log)
{
	struct listed_guest *guest = find_guest(taking, pid);
	g_autofree char *lines = g_strndup(log, strlen(log) - g_str_has_suffix(log, "\n"));

	g_strfreev(guest->log);
	*guest = (struct listed_guest){ pid, true, health, g_strsplit(lines, "\n", -1) };
	for (char **line = guest->log; *line; line++) {
		g_autofree char *raw = *line;
		*line = text_printable(raw);
	}
}

static void listed_guest_clear(void *guest)
{
	g_strfreev(((struct listed_guest *)guest)->log);
}

static void await_workers(struct guest_source *source, const struct guest_sink *sink)
{
	for (source->methods->collect(source, sink); !source->methods->is_ready(source);
	     source->methods->collect(source, sink))
		g_usleep(STEP_US);
}

static void look(struct vm_registry *registry, const GArray *pids, bool wants_stacks,
		 const struct guest_sink *sink)
{
	struct guest_source *source = vm_registry_source(registry);
	uint64_t since_ns = now_ns();

	for (size_t i = 0; i < pids->len; i++) {
		int32_t pid = g_array_index(pids, int32_t, i);
		source->methods->add_vm(source, pid, since_ns);
		const char *name = vm_identity(vm_registry_find(registry, pid))->name;
		SCOPED(note_release)
		struct note *note = machine_note_vm(pid, since_ns, &(struct vm_names){ name });
		sink->add_note(sink->context, note);
	}
	await_workers(source, sink);
	g_usleep(STILL_CLOCK_NS / 1000);
	for (size_t i = 0; i < pids->len; i++) {
		struct vm *vm = vm_registry_find(registry, g_array_index(pids, int32_t, i));
		if (vm)
			vm_add_input(vm, INPUT_THREADS, &(uint32_t){ wants_stacks }, sizeof(uint32_t));
	}
	for (size_t i = 0; i < pids->len; i++) {
		for (const struct vm *vm;
		     (vm = vm_registry_find(registry, g_array_index(pids, int32_t, i))) &&
		     !vm_state(vm).is_idle;
		     g_usleep(STEP_US))
			source->methods->collect(source, sink);
	}
	source->methods->set_running(source, false);
	await_workers(source, sink);
}

struct error *thread_snapshot_take(struct thread_snapshot *snapshot, const GArray *pids,
				   const struct guest_options *options, const struct symbol_sources *sources,
				   bool wants_stacks)
{
	SCOPED(event_list_deinit) struct event_list events;
	SCOPED(drop_tally_release) struct drop_tally *drops = drop_tally_create();

	*snapshot = (struct thread_snapshot){ -1, g_array_new(FALSE, FALSE, sizeof(struct listed_guest)) };
	g_array_set_clear_func(snapshot->guests, listed_guest_clear);
	for (size_t i = 0; i < pids->len; i++)
		g_array_append_vals(snapshot->guests,
				    &(struct listed_guest){ g_array_index(pids, int32_t, i) }, 1);
	event_list_init(&events);
	TRY(io_spool_create(&snapshot->fd));
	struct event *event = event_plan_waits(&events);
	event_list_add_ids(&events, event, cursor_make(&(uint64_t){ 1 }, sizeof(uint64_t), false));
	SCOPED(writer_release) struct writer *writer = writer_create(snapshot->fd, false, &events);
	host_features_write(writer, &events, (char *const[]){ "kvmprof", "ps", NULL }, sources->host.root);

	struct vm_registry *registry =
		vm_registry_create(&(struct vm_options){ sources, options->uri, .wants_threads = true,
							 .warnings = sources->warnings },
				   drops);
	struct guest_source *source = vm_registry_source(registry);
	struct guest_sink sink = { add_sample,
				   add_note,
				   add_kernel,
				   .tables = table_numbers_create(false),
				   .context = &(struct taking){ snapshot, writer },
				   .add_health = add_health };
	vm_registry_open_slots(registry, NULL);
	error_destroy(source->methods->attach(source, event, -1, 0));
	look(registry, pids, wants_stacks, &sink);
	snapshot->has_stuck_thread = !vm_registry_destroy(registry);
	table_numbers_destroy(sink.tables);
	return writer_finish(writer);
}

void thread_snapshot_deinit(struct thread_snapshot *snapshot)
{
	fd_release(&snapshot->fd);
	g_clear_pointer(&snapshot->guests, g_array_unref);
}
