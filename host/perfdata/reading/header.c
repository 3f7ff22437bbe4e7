#include "host/perfdata/reading/header.h"

#include "host/base/io.h"

#include <inttypes.h>

enum {
	MAX_SECTION_SIZE = 256 << 20,
	MAX_ATTR_SIZE = 4096,
};

struct section {
	uint64_t offset, size;
};

static struct section section_parse(struct cursor *cur)
{
	uint64_t offset = cursor_u64(cur);
	return (struct section){ offset, cursor_u64(cur) };
}

/* The caller frees the cursor's bytes through *@ret_bytes. */
static struct error *section_read(int fd, const struct file_header *header, struct section section,
				  const char *what, uint8_t **ret_bytes, struct cursor *ret)
{
	if (section.size &&
	    (section.offset > header->file_size || section.size > header->file_size - section.offset))
		return error_new("%s at offset %" PRIu64 " would take %" PRIu64
				 " bytes, but the file ends at %" PRIu64,
				 what, section.offset, section.size, header->file_size);
	if (section.size > MAX_SECTION_SIZE)
		return error_new("%s at offset %" PRIu64 " is larger than the limit of %d MiB", what,
				 section.offset, MAX_SECTION_SIZE >> 20);
	*ret_bytes = g_malloc(section.size);
	*ret = cursor_make(*ret_bytes, section.size, header->swap);
	return io_read_at(fd, *ret_bytes, section.size, section.offset);
}

static struct error *read_events(int fd, const struct file_header *header, struct section attrs,
				 uint64_t entry_size, struct event_list *events)
{
	g_autofree uint8_t *bytes = NULL;
	struct cursor cur;
	uint64_t id_bytes_total = 0;

	if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || entry_size > MAX_ATTR_SIZE)
		return error_new("damaged: the event size at offset 16 is %" PRIu64, entry_size);
	TRY(section_read(fd, header, attrs, "the list of events", &bytes, &cur));
	while (cursor_left(&cur) >= entry_size) {
		struct perf_event_attr attr =
			event_attr_parse(cursor_slice(&cur, entry_size - SECTION_SIZE, 1));
		g_autofree uint8_t *id_bytes = NULL;
		struct cursor ids;
		TRY(section_read(fd, header, section_parse(&cur), "an event's list of ids", &id_bytes, &ids));
		id_bytes_total += ids.size;
		if (id_bytes_total > header->file_size)
			return error_new("damaged: the events at offset %" PRIu64 " share their ids",
					 attrs.offset);
		event_list_add_ids(events, event_list_add(events, &attr), ids);
	}
	return NULL;
}

static struct error *not_a_recording(struct cursor start)
{
	static const struct {
		const char *magic, *what, *remedy;
	} others[] = {
		{ "\177ELF", "an ELF file", "" },
		{ "\x1f\x8b", "compressed with gzip", ": unpack it, or pipe it to -i -" },
		{ "\3757zXZ", "compressed with xz", ": unpack it, or pipe it to -i -" },
		{ "\x28\xb5\x2f\xfd", "compressed with zstd", ": unpack it, or pipe it to -i -" },
	};

	if (!start.size)
		return error_new("not a recording: it is empty, and ends at offset 0");
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
		size_t size = strlen(others[i].magic);
		if (start.size >= size && !memcmp(start.data, others[i].magic, size))
			return error_new("not a recording: offset 0 shows that it is %s%s", others[i].what,
					 others[i].remedy);
	}
	return error_new("not a recording: there is no perf.data magic at offset 0");
}

/* Leaves @cur behind the magic, in the file's byte order. */
static struct error *read_magic(struct cursor *cur)
{
	uint64_t magic = cursor_u64(cur);

	if (!memcmp(&magic, OLD_FILE_MAGIC, sizeof(magic))) {
		struct cursor header_size = *cur; /* The old magic reads the same in both byte orders. */
		cur->swap = cursor_u64(&header_size) > UINT32_MAX;
	} else if (magic == __builtin_bswap64(FILE_MAGIC)) {
		cur->swap = true;
	} else if (magic != FILE_MAGIC) {
		return not_a_recording(*cur);
	}
	return NULL;
}

/*
 * The feature bitmap is an array of the recorder's longs, whose size the file does not give. FEATURE_HOSTNAME
 * is always set, which tells the size.
 */
static void read_feature_bits(struct cursor *cur, uint64_t *words)
{
	for (int i = 0; i < FEATURE_COUNT / 64; i++)
		words[i] = cursor_u64(cur);
	if (cur->swap && !(words[0] >> FEATURE_HOSTNAME & 1) && words[0] >> (32 + FEATURE_HOSTNAME) & 1) {
		for (int i = 0; i < FEATURE_COUNT / 64; i++)
			words[i] = words[i] << 32 | words[i] >> 32;
	}
}

struct error *header_read(int fd, uint64_t file_size, struct metadata *metadata, struct file_header *ret)
{
	uint8_t bytes[FILE_HEADER_SIZE] = { 0 };
	struct cursor cur = cursor_make(bytes, MIN(file_size, sizeof(bytes)), false);

	TRY(io_read_at(fd, bytes, cur.size, 0));
	TRY(read_magic(&cur));
	uint64_t header_size = cursor_u64(&cur);
	*ret = (struct file_header){ .file_size = file_size,
				     .swap = cur.swap,
				     .pipe = header_size == PIPE_HEADER_SIZE };
	if (ret->pipe) {
		ret->data_offset = PIPE_HEADER_SIZE;
		ret->data_end = file_size;
		return NULL;
	}
	uint64_t entry_size = cursor_u64(&cur);
	struct section attrs = section_parse(&cur), data = section_parse(&cur);
	section_parse(&cur);
	if (header_size >= FILE_HEADER_SIZE)
		read_feature_bits(&cur, ret->features);
	if (cur.overrun)
		return error_new("cut short at offset %" PRIu64 ", inside the header", file_size);
	if (header_size < OLD_FILE_HEADER_SIZE || header_size > MAX_ATTR_SIZE)
		return error_new("damaged: the header size at offset 8 is %" PRIu64, header_size);
	TRY(read_events(fd, ret, attrs, entry_size, &metadata->events));
	if (data.offset < header_size || data.offset > file_size || data.size > UINT64_MAX - data.offset)
		return error_new("damaged or cut short: offset 40 puts the records at %" PRIu64
				 ", in a file of %" PRIu64 " bytes",
				 data.offset, file_size);
	ret->unfinished = !data.size;
	ret->data_offset = data.offset;
	ret->data_end = ret->unfinished ? file_size : data.offset + data.size;
	return NULL;
}

struct error *header_read_feature(int fd, const struct file_header *header, uint64_t feature, uint64_t offset,
				  uint64_t size, struct metadata *metadata)
{
	g_autofree uint8_t *bytes = NULL;
	struct cursor content;

	TRY(section_read(fd, header, (struct section){ offset, size }, "a feature", &bytes, &content));
	if (!metadata_read_feature(metadata, feature, content))
		return error_new("feature %" PRIu64 " at offset %" PRIu64 " is damaged", feature, offset);
	return NULL;
}

static struct error *read_trailer_entry(int fd, const struct file_header *header, uint64_t feature,
					uint64_t entry_offset, struct metadata *metadata)
{
	g_autofree uint8_t *bytes = NULL;
	struct cursor entry;

	TRY(section_read(fd, header, (struct section){ entry_offset, SECTION_SIZE }, "the trailer", &bytes,
			 &entry));
	struct section content = section_parse(&entry);
	return header_read_feature(fd, header, feature, content.offset, content.size, metadata);
}

void header_read_trailer(int fd, const struct file_header *header, struct metadata *metadata,
			 const struct warnings *warnings)
{
	uint64_t entry_offset = header->data_end;
	bool warned = false;

	for (uint64_t feature = 0; feature <= FEATURE_PMU_CAPABILITIES; feature++) {
		if (!(header->features[0] >> feature & 1))
			continue;
		SCOPED(error_release)
		struct error *err = metadata_wants_feature(feature)
					    ? read_trailer_entry(fd, header, feature, entry_offset, metadata)
					    : NULL;
		if (err && !warned)
			warnings_add(warnings,
				     "%s; the samples are whole, but build ids or event names may be missing",
				     error_message(err));
		warned |= err != NULL;
		entry_offset += SECTION_SIZE;
	}
}
