#include "host/record/kernel_maps.h"

#include "host/perfdata/metadata.h"
#include "host/perfdata/record_encode.h"

char *kernel_maps_name(int32_t machine_pid)
{
	if (machine_pid > 0)
		return g_strdup_printf(GUEST_KERNEL_PREFIX ".%d]", machine_pid);
	return g_strdup(machine_pid == HOST_PID ? HOST_KERNEL_NAME : GUEST_KERNEL_NAME);
}

static void put_map(const struct event *event, const struct map_record *map, GByteArray *out)
{
	bool host = map->pid == HOST_PID;
	struct record record = { PERF_RECORD_MMAP,
				 host ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_GUEST_KERNEL, event,
				 .map = *map };
	struct record removal = { PERF_RECORD_KSYMBOL, .event = event,
				  .ksymbol = { map->start, .flags = PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
					       .name = "" } };

	record_encode(&record, out);
	if (!host)
		record_encode(&removal, out);
}

void kernel_maps_put_text(const struct event *event, int32_t machine_pid, const struct kernel_symbols *kernel,
			  GByteArray *out)
{
	const char *anchor = kernel->text_address ? "_text" : "_stext";
	g_autofree char *kernel_name = kernel_maps_name(machine_pid);
	g_autofree char *name = g_strconcat(kernel_name, anchor, NULL);
	struct map_record map = {
		.pid = machine_pid,
		.start = kernel->text.start,
		.size = kernel->text.size,
		.file_off = kernel_symbols_anchor(kernel, anchor),
		.path = name,
	};

	if (kernel->text.size)
		put_map(event, &map, out);
}

void kernel_maps_put_modules(const struct event *event, int32_t machine_pid,
			     const struct kernel_symbols *kernel, GByteArray *out)
{
	for (size_t i = 0; i < kernel->modules->len; i++) {
		const struct code_region *module = kernel_symbols_module(kernel, i);
		g_autofree char *name = g_strdup_printf("[%.255s]", module->name);
		struct map_record map = {
			.pid = machine_pid, .start = module->start, .size = module->size, .path = name
		};
		if (module->start_is_base)
			put_map(event, &map, out);
	}
}

void kernel_maps_put_placeholder(const struct event *event, GByteArray *out)
{
	put_map(event, &(struct map_record){ .pid = HOST_PID, .size = 1, .path = HOST_KERNEL_NAME "_text" },
		out);
}
