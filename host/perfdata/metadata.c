#include "host/perfdata/metadata.h"

#include "host/base/bytes.h"
#include "host/base/text.h"
#include "host/perfdata/record.h"

enum {
	BUILD_ID_FIELD_SIZE = 24,
	CLOCK_DATA_VERSION = 1,
};

void metadata_init(struct metadata *metadata)
{
	*metadata = (struct metadata){ .build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
									  g_free) };
	event_list_init(&metadata->events);
}

void metadata_deinit(struct metadata *metadata)
{
	g_free(metadata->hostname);
	g_free(metadata->os_release);
	g_free(metadata->arch);
	g_free(metadata->tool_version);
	g_free(metadata->command_line);
	g_free(metadata->cpu_description);
	g_free(metadata->cpu_id);
	event_list_deinit(&metadata->events);
	g_hash_table_unref(metadata->build_ids);
	g_bytes_unref(metadata->tracing_data);
}

static char *read_text(struct cursor *cur)
{
	uint32_t size = cursor_u32(cur);
	const uint8_t *bytes = cursor_take(cur, size);
	g_autofree char *text = bytes ? g_strndup((const char *)bytes, size) : g_strdup("");
	return text_printable(text);
}

static void replace(char **field, char *text)
{
	g_free(*field);
	*field = text;
}

static char *read_command_line(struct cursor *cur)
{
	GString *line = g_string_new(NULL);

	for (uint32_t count = cursor_u32(cur); count && !cur->overrun; count--) {
		g_autofree char *argument = read_text(cur);
		g_string_append_printf(line, "%s%s", line->len ? " " : "", argument);
	}
	return g_string_free(line, FALSE);
}

static void read_event_names(struct event_list *list, struct cursor *cur)
{
	uint32_t count = cursor_u32(cur), attr_size = cursor_u32(cur);

	for (uint32_t i = 0; i < count && !cur->overrun; i++) {
		cursor_take(cur, attr_size);
		uint32_t id_count = cursor_u32(cur);
		g_autofree char *name = read_text(cur);
		struct cursor ids = cursor_slice(cur, id_count, 8);
		struct event *event = event_list_find(list, cursor_u64(&ids));
		if (!event && i < list->events->len)
			event = event_list_at(list, i);
		if (event && *name && !cur->overrun)
			event_rename(event, name);
	}
}

static char *build_id_key(int32_t pid, const char *path)
{
	return g_strdup_printf("%d %s", pid, path);
}

bool metadata_read_build_id(struct metadata *metadata, uint16_t misc, struct cursor body)
{
	int32_t pid = (int32_t)cursor_u32(&body);
	const uint8_t *field = cursor_take(&body, BUILD_ID_FIELD_SIZE);
	const char *path = cursor_string(&body);

	if (body.overrun)
		return false;
	struct build_id id =
		build_id_make(field, misc & BUILD_ID_HAS_SIZE ? field[BUILD_ID_MAX] : BUILD_ID_MAX);
	if (!cpumode_is_guest(misc & PERF_RECORD_MISC_CPUMODE_MASK))
		pid = HOST_PID;
	g_hash_table_insert(metadata->build_ids, build_id_key(pid, path), g_memdup2(&id, sizeof(id)));
	return true;
}

struct build_id metadata_build_id(const struct metadata *metadata, int32_t pid, const char *path)
{
	g_autofree char *key = build_id_key(pid, path);
	const struct build_id *id = g_hash_table_lookup(metadata->build_ids, key);
	return id ? *id : (struct build_id){ 0 };
}

static bool read_build_ids(struct metadata *metadata, struct cursor *cur)
{
	while (cursor_left(cur)) {
		struct record_header header = record_header_parse(cur);
		struct cursor body = cursor_slice(cur, header.size - RECORD_HEADER_SIZE, 1);
		if (cur->overrun || !metadata_read_build_id(metadata, header.misc, body))
			return false;
	}
	return true;
}

static void read_capabilities(struct metadata *metadata, struct cursor *cur)
{
	for (uint32_t count = cursor_u32(cur); count && !cur->overrun; count--) {
		g_autofree char *name = read_text(cur), *value = read_text(cur);
		if (g_str_equal(name, "branches"))
			metadata->branch_capacity = (uint32_t)g_ascii_strtoull(value, NULL, 10);
	}
}

static void read_clock_data(struct metadata *metadata, struct cursor *cur)
{
	if (cursor_u32(cur) != CLOCK_DATA_VERSION)
		return;
	cursor_u32(cur); /* Which clock the samples have. */
	uint64_t wall_ns = cursor_u64(cur), sample_ns = cursor_u64(cur);
	if (!cur->overrun)
		metadata->clock = (struct clock_reference){ wall_ns, sample_ns };
}

bool metadata_wants_feature(uint64_t feature)
{
	return feature <= FEATURE_EVENT_NAMES || feature == FEATURE_CPU_CAPABILITIES ||
	       feature == FEATURE_CLOCK_DATA || feature == FEATURE_PMU_CAPABILITIES;
}

bool metadata_read_feature(struct metadata *metadata, uint64_t feature, struct cursor content)
{
	size_t size = cursor_left(&content);

	if (!size)
		return true;
	switch (feature) {
	case FEATURE_TRACING_DATA:
		g_bytes_unref(metadata->tracing_data);
		metadata->tracing_data = g_bytes_new(cursor_take(&content, size), size);
		break;
	case FEATURE_BUILD_ID:
		return read_build_ids(metadata, &content);
	case FEATURE_HOSTNAME:
		replace(&metadata->hostname, read_text(&content));
		break;
	case FEATURE_OS_RELEASE:
		replace(&metadata->os_release, read_text(&content));
		break;
	case FEATURE_TOOL_VERSION:
		replace(&metadata->tool_version, read_text(&content));
		break;
	case FEATURE_ARCH:
		replace(&metadata->arch, read_text(&content));
		break;
	case FEATURE_CPU_COUNT:
		metadata->cpu_count = cursor_u32(&content);
		metadata->cpus_online = cursor_peek_u32(&content, 0, metadata->cpu_count);
		break;
	case FEATURE_CPU_DESCRIPTION:
		replace(&metadata->cpu_description, read_text(&content));
		break;
	case FEATURE_CPU_ID:
		replace(&metadata->cpu_id, read_text(&content));
		break;
	case FEATURE_TOTAL_MEMORY:
		metadata->memory_kib = cursor_u64(&content);
		break;
	case FEATURE_CLOCK_DATA:
		read_clock_data(metadata, &content);
		break;
	case FEATURE_COMMAND_LINE:
		replace(&metadata->command_line, read_command_line(&content));
		break;
	case FEATURE_EVENT_NAMES:
		read_event_names(&metadata->events, &content);
		break;
	case FEATURE_CPU_CAPABILITIES:
		read_capabilities(metadata, &content);
		break;
	case FEATURE_PMU_CAPABILITIES:
		for (uint32_t count = cursor_u32(&content); count && !content.overrun; count--) {
			read_capabilities(metadata, &content);
			g_free(read_text(&content));
		}
		break;
	default:
		break;
	}
	return !content.overrun;
}

void metadata_put_text(GByteArray *out, const char *text)
{
	size_t length = strlen(text), padding = 4 - length % 4;

	bytes_put_u32(out, (uint32_t)(length + padding));
	bytes_put(out, text, length);
	bytes_put(out, (uint8_t[4]){ 0 }, padding);
}

void metadata_put_command_line(GByteArray *out, char *const *arguments)
{
	bytes_put_u32(out, g_strv_length((char **)arguments));
	for (; *arguments; arguments++)
		metadata_put_text(out, *arguments);
}

void metadata_put_clock_data(GByteArray *out, uint32_t clock_id, struct clock_reference clock)
{
	bytes_put_u32(out, CLOCK_DATA_VERSION);
	bytes_put_u32(out, clock_id);
	bytes_put_u64(out, clock.wall_ns);
	bytes_put_u64(out, clock.sample_ns);
}

void metadata_put_event_names(GByteArray *out, const struct event_list *events)
{
	bytes_put_u32(out, events->events->len);
	bytes_put_u32(out, sizeof(struct perf_event_attr));
	for (uint32_t i = 0; i < events->events->len; i++) {
		const struct event *event = event_list_at(events, i);
		bytes_put(out, &event->attr, sizeof(event->attr));
		bytes_put_u32(out, event->ids->len);
		metadata_put_text(out, event->name);
		bytes_put(out, event->ids->data, event->ids->len * sizeof(uint64_t));
	}
}

void metadata_put_build_id(GByteArray *out, int32_t pid, const char *path, const struct build_id *id)
{
	size_t start = out->len;
	struct perf_event_header header = {
		.misc = BUILD_ID_HAS_SIZE |
			(pid == HOST_PID ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_GUEST_KERNEL),
		.size = (sizeof(header) + sizeof(pid) + BUILD_ID_FIELD_SIZE + strlen(path) + 8) / 8 * 8,
	};

	bytes_put(out, &header, sizeof(header));
	bytes_put_u32(out, (uint32_t)pid);
	bytes_put(out, id->bytes, BUILD_ID_MAX);
	bytes_put(out, (uint8_t[4]){ id->size }, 4);
	bytes_put_string(out, path);
	bytes_align(out, start);
}
