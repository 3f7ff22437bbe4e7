#include "host/output/info/map_listing.h"

#include "host/base/text.h"

#include <inttypes.h>

/* JSON's numbers do not reach a kernel's addresses. */
static json_t *json_address(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

static json_t *describe_map(const struct mapping *map, const char *path)
{
	g_autofree char *shown = text_printable(path);

	return json_pack("{so so so sb ss}", "start", json_address(map->start), "end", json_address(map->end),
			 "offset", json_address(map->file_off), "executable", map->executable, "path", shown);
}

static json_t *add_maps(const struct machines *machines, const struct addr_space *space, json_t *maps)
{
	for (const struct mapping *map = addr_space_next(space, 0); map;
	     map = addr_space_next(space, map->end)) {
		if (map->dso)
			json_array_append_new(maps,
					      describe_map(map, dsos_at(&machines->dsos, map->dso)->path));
	}
	return maps;
}

static json_t *describe_kernel(const struct machines *machines, const struct kernel *kernel)
{
	json_t *maps = json_array();

	if (kernel->text_end)
		json_array_append_new(
			maps, describe_map(&(struct mapping){ kernel->text_start, kernel->text_end,
							      kernel->anchor_address, .executable = true },
					   machine_is_host(kernel->machine) ? HOST_KERNEL_NAME
									    : GUEST_KERNEL_NAME));
	return add_maps(machines, &kernel->ksymbols, add_maps(machines, &kernel->modules, maps));
}

struct process_list {
	const struct machines *machines;
	json_t *array;
	GHashTable *by_space;
};

static void add_thread(const struct process_list *list, const struct addr_space *space, int32_t pid,
		       int32_t tid, const char *comm)
{
	json_t *process = g_hash_table_lookup(list->by_space, space);

	if (!process) {
		process = json_pack("{si s[] so}", "pid", pid, "threads", "maps",
				    add_maps(list->machines, space, json_array()));
		json_array_append_new(list->array, process);
		g_hash_table_insert(list->by_space, (void *)space, process);
	}
	json_array_append_new(json_object_get(process, "threads"),
			      json_pack("{si ss}", "tid", tid, "comm", comm));
}

static int compare_numbers(const void *left, const void *right)
{
	return (left > right) - (left < right);
}

static json_t *describe_processes(struct machines *machines, const struct machine *machine)
{
	g_autoptr(GHashTable) by_space = g_hash_table_new(NULL, NULL);
	g_autoptr(GList) numbers =
		g_list_sort(g_hash_table_get_keys(machines->guest_tasks.tasks), compare_numbers);
	struct process_list list = { machines, json_array(), by_space };

	for (uint32_t id = 0; id < machine->threads.all->len; id++) {
		const struct thread *thread = threads_at(&machine->threads, id);
		add_thread(&list, &thread->process->space, thread->process->pid, thread->tid, thread->comm);
	}
	for (const GList *number = numbers; number; number = number->next) {
		const struct guest_task *task =
			guest_tasks_find(&machines->guest_tasks, GPOINTER_TO_UINT(number->data));
		if (task->space && task->vm == machine->pid)
			add_thread(&list, guest_task_space(task, &machines->dsos, machine), task->pid,
				   task->tid, task->comm);
	}
	return list.array;
}

static json_t *describe_files(const struct machines *machines, const struct machine *machine)
{
	json_t *files = json_array();

	for (uint32_t id = 0; id < machines->dsos.all->len; id++) {
		const struct dso *dso = dsos_at(&machines->dsos, id);
		if (dso->machine != machine || dso->kind != DSO_FILE)
			continue;
		g_autofree char *path = text_printable(dso->path);
		struct build_id build = dso_build_id(dso, machines->metadata);
		struct build_id_text text = build_id_format(&build);
		json_array_append_new(files, json_pack("{ss ss? sb}", "path", path, "build_id",
						       build.size ? text.hex : NULL, "names_stored",
						       dso->stored.symbols != NULL));
	}
	return files;
}

void map_listing_add(struct machines *machines, struct machine *machine, json_t *object)
{
	json_object_set_new(object, "kernel_maps", describe_kernel(machines, machine->kernel));
	json_object_set_new(object, "processes", describe_processes(machines, machine));
	json_object_set_new(object, "files", describe_files(machines, machine));
}

static const char *text_of(json_t *object, const char *field)
{
	const char *text = json_string_value(json_object_get(object, field));

	return text ? text : "-";
}

static void write_maps(json_t *maps, FILE *out)
{
	json_t *map;
	size_t index;

	json_array_foreach (maps, index, map)
		fprintf(out, "    %s-%s %c %s %s\n", text_of(map, "start"), text_of(map, "end"),
			json_is_true(json_object_get(map, "executable")) ? 'x' : '-', text_of(map, "offset"),
			text_of(map, "path"));
}

void map_listing_write_text(json_t *object, FILE *out)
{
	json_t *process, *thread, *file;
	size_t index, inner;

	fprintf(out, "\n%s\n  kernel\n", text_of(object, "name"));
	write_maps(json_object_get(object, "kernel_maps"), out);
	json_array_foreach (json_object_get(object, "processes"), index, process) {
		fprintf(out, "  process %lld\n", json_integer_value(json_object_get(process, "pid")));
		json_array_foreach (json_object_get(process, "threads"), inner, thread)
			fprintf(out, "    thread %lld %s\n",
				json_integer_value(json_object_get(thread, "tid")), text_of(thread, "comm"));
		write_maps(json_object_get(process, "maps"), out);
	}
	fputs("  files\n", out);
	json_array_foreach (json_object_get(object, "files"), index, file)
		fprintf(out, "    %s %s\n", text_of(file, "build_id"), text_of(file, "path"));
}
