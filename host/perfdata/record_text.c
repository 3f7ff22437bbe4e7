#include "host/perfdata/record_text.h"

#include "host/base/text.h"

#include <inttypes.h>
#include <sys/mman.h>

#define HEX "#" G_GINT64_MODIFIER "x"

static void append_map(GString *line, const struct record *record)
{
	const struct map_record *map = &record->map;

	g_string_append_printf(line, " %d/%d: [%" HEX "(%" HEX ") @ %" HEX, map->pid, map->tid, map->start,
			       map->size, map->file_off);
	if (record->type == PERF_RECORD_MMAP) {
		g_string_append_printf(line, "]: %c %s", map->executable ? 'x' : 'r', map->path);
		return;
	}
	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		g_string_append_printf(line, " <%s>", build_id_format(&map->build_id).hex);
	else
		g_string_append_printf(line, " %02x:%02x %" PRIu64 " %" PRIu64, map->major, map->minor,
				       map->inode, map->generation);
	g_string_append_printf(line, "]: %c%c%c%c %s", map->protection & PROT_READ ? 'r' : '-',
			       map->protection & PROT_WRITE ? 'w' : '-',
			       map->protection & PROT_EXEC ? 'x' : '-', map->flags & MAP_SHARED ? 's' : 'p',
			       map->path);
}

static void append_switch(GString *line, const struct record *record)
{
	bool out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;

	g_string_append_printf(line, " %s",
			       !out						    ? "IN"
			       : record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "OUT preempt"
										    : "OUT");
	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		g_string_append_printf(line, " %s pid/tid: %d/%d", out ? "next" : "prev", record->task.pid,
				       record->task.tid);
}

static void append_namespaces(GString *line, const struct namespaces_record *namespaces)
{
	g_string_append_printf(line, " %d/%d", namespaces->pid, namespaces->tid);
	for (unsigned i = 0; i < NR_NAMESPACES; i++)
		g_string_append_printf(line, " %s:[%" PRIu64 "]", namespace_kinds[i],
				       namespaces_inode(namespaces, i));
}

static void append_bytes(GString *line, const char *label, struct cursor bytes)
{
	g_string_append(line, label);
	while (cursor_left(&bytes))
		g_string_append_printf(line, " %02x", cursor_u8(&bytes));
}

/* For the record types that kvmprof only prints. */
static void append_numbers(GString *line, const struct record *record)
{
	static const struct {
		uint32_t type, size;
		const char *label;
	} numbers[] = {
		{ PERF_RECORD_AUX, 8, " offset: " },	   { PERF_RECORD_AUX, 8, " size: " },
		{ PERF_RECORD_AUX, 8, " flags: " },	   { PERF_RECORD_ITRACE_START, 4, " pid: " },
		{ PERF_RECORD_ITRACE_START, 4, " tid: " }, { PERF_RECORD_AUX_OUTPUT_HW_ID, 8, " hw_id: " },
		{ PERF_RECORD_BPF_EVENT, 2, " type " },	   { PERF_RECORD_BPF_EVENT, 2, ", flags " },
		{ PERF_RECORD_BPF_EVENT, 4, ", id " },
	};
	struct cursor fields = record->fields;

	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		if (numbers[i].type != record->type)
			continue;
		g_string_append(line, numbers[i].label);
		if (numbers[i].size == 8)
			g_string_append_printf(line, "%" HEX, cursor_u64(&fields));
		else
			g_string_append_printf(
				line, "%u", numbers[i].size == 4 ? cursor_u32(&fields) : cursor_u16(&fields));
	}
}

static void append_fields(GString *line, const struct record *record)
{
	const struct task_record *task = &record->task;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		g_string_append_printf(line, " %d/%d: %" HEX " period: %" PRIu64 " addr: %" HEX, record->pid,
				       record->tid, record->sample.ip, record->sample.period,
				       record->sample.address);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		append_map(line, record);
		break;
	case PERF_RECORD_COMM:
		g_string_append_printf(line, "%s: %s:%d/%d",
				       record->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec" : "",
				       record->comm.comm, record->comm.pid, record->comm.tid);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		g_string_append_printf(line, "(%d:%d):(%d:%d)", task->pid, task->tid, task->parent_pid,
				       task->parent_tid);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		append_switch(line, record);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		g_string_append_printf(line, " lost %" PRIu64, record->lost);
		break;
	case PERF_RECORD_NAMESPACES:
		append_namespaces(line, &record->namespaces);
		break;
	case PERF_RECORD_CGROUP:
		g_string_append_printf(line, " cgroup: %" PRIu64 " %s", record->cgroup.id,
				       record->cgroup.path);
		break;
	case PERF_RECORD_KSYMBOL:
		g_string_append_printf(line,
				       " addr %" G_GINT64_MODIFIER "x len %u type %u flags 0x%x name %s",
				       record->ksymbol.address, record->ksymbol.size, record->ksymbol.kind,
				       record->ksymbol.flags, record->ksymbol.name);
		break;
	case PERF_RECORD_TEXT_POKE:
		g_string_append_printf(line, " %" G_GINT64_MODIFIER "x", record->poke.address);
		append_bytes(line, " old:", record->poke.old_bytes);
		append_bytes(line, " new:", record->poke.new_bytes);
		break;
	case RECORD_CALLCHAIN_DEFERRED:
		g_string_append_printf(line, " %d/%d: cookie %" HEX, record->pid, record->tid,
				       record->deferred.cookie);
		break;
	default:
		append_numbers(line, record);
		break;
	}
}

char *record_text(const struct record *record)
{
	const char *name = record_type_name(record->type);
	g_autoptr(GString) line = g_string_new("PERF_RECORD_");

	g_string_append(line, name ? name : "UNKNOWN");
	append_fields(line, record);
	return text_printable(line->str);
}
