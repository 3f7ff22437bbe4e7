#include "host/record/synthesis/host_features.h"

#include "host/arch/arch.h"
#include "host/base/bytes.h"
#include "host/base/clock.h"
#include "host/perfdata/metadata.h"
#include "host/perfdata/notes/header_notes.h"
#include "host/record/tracepoint_formats.h"
#include "host/symbols/kernel/kernel_files.h"
#include "host/system/procfs.h"

#include <sys/utsname.h>

enum {
	HEADER_CLOCKID = 23,
	HEADER_CLOCK_DATA = 29,
	CLOCK_DATA_VERSION = 1,
};

/* Leaves @content empty for the next. */
static void add(struct writer *writer, unsigned feature, GByteArray *content)
{
	if (content->len)
		writer_add_feature(writer, feature, content);
	g_byte_array_set_size(content, 0);
}

static void add_text(struct writer *writer, unsigned feature, GByteArray *content, const char *text)
{
	metadata_put_text(content, text);
	add(writer, feature, content);
}

/* perf kvm stat takes the CPU's vendor from it. */
static void add_cpu_id(struct writer *writer, GByteArray *content)
{
	g_autofree char *id = arch_running()->read_cpu_id ? arch_running()->read_cpu_id() : NULL;

	if (id)
		add_text(writer, FEATURE_CPU_ID, content, id);
}

static void add_branch_capacity(struct writer *writer, GByteArray *content)
{
	g_autofree char *capacity = procfs_read(NULL, "/sys/bus/event_source/devices/cpu/caps/branches");

	if (!capacity)
		return;
	bytes_put_u32(content, 1);
	metadata_put_text(content, "branches");
	add_text(writer, FEATURE_CPU_CAPABILITIES, content, g_strchomp(capacity));
}

/* One moment on both the samples' clock and the wall clock gives every sample its time of day. */
static void add_clock(struct writer *writer, GByteArray *content)
{
	struct timespec resolution;

	clock_getres(CLOCK_MONOTONIC, &resolution);
	bytes_put_u64(content, (uint64_t)resolution.tv_sec * SECOND_NS + (uint64_t)resolution.tv_nsec);
	add(writer, HEADER_CLOCKID, content);
	bytes_put_u32(content, CLOCK_DATA_VERSION);
	bytes_put_u32(content, CLOCK_MONOTONIC);
	bytes_put_u64(content, (uint64_t)g_get_real_time() * 1000);
	bytes_put_u64(content, now_ns());
	add(writer, HEADER_CLOCK_DATA, content);
}

static void note_auxiliary_events(struct writer *writer, const struct event_list *events)
{
	uint32_t first = 0;

	while (first < events->events->len && !event_list_at(events, first)->is_auxiliary)
		first++;
	SCOPED(note_release) struct note *note = auxiliary_note_encode(first);
	if (first < events->events->len)
		writer_add_note(writer, note);
}

void host_features_write(struct writer *writer, const struct event_list *events, char *const *command_line,
			 const struct file_source *host_root)
{
	g_autoptr(GByteArray) content = g_byte_array_new();
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_symbols_create("");
	struct utsname system;

	uname(&system);
	add_text(writer, FEATURE_HOSTNAME, content, system.nodename);
	add_text(writer, FEATURE_OS_RELEASE, content, system.release);
	add_text(writer, FEATURE_TOOL_VERSION, content, "kvmprof " KVMPROF_VERSION);
	add_text(writer, FEATURE_ARCH, content, system.machine);
	bytes_put_u32(content, (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
	bytes_put_u32(content, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
	add(writer, FEATURE_CPU_COUNT, content);
	add_cpu_id(writer, content);
	add_branch_capacity(writer, content);
	add_clock(writer, content);
	note_auxiliary_events(writer, events);
	metadata_put_command_line(content, command_line);
	add(writer, FEATURE_COMMAND_LINE, content);
	metadata_put_event_names(content, events);
	add(writer, FEATURE_EVENT_NAMES, content);
	tracepoint_formats_encode(events, content);
	add(writer, FEATURE_TRACING_DATA, content);
	kernel_files_identify(host_root, kernel);
	if (kernel->text.build_id.size)
		metadata_put_build_id(content, HOST_PID, HOST_KERNEL_NAME, &kernel->text.build_id);
	add(writer, FEATURE_BUILD_ID, content);
}
