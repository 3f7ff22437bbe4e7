#include "host/perfdata/notes/kernel_notes.h"

#include "host/perfdata/format.h"
#include "host/perfdata/notes/note_fields.h"

struct note *symbols_note_encode(const struct symbols_note *symbols)
{
	struct note *note = note_create(NOTE_SYMBOLS, HOST_PID, 0);

	bytes_put_u32(note->payload, symbols->number);
	bytes_put(note->payload, symbols->frame, symbols->size);
	return note;
}

bool symbols_note_decode(const struct note *note, struct symbols_note *ret)
{
	struct cursor cur = note_payload(note);

	ret->number = cursor_u32(&cur);
	ret->size = cursor_left(&cur);
	ret->frame = cursor_take(&cur, ret->size);
	return !cur.overrun;
}

void kernel_note_deinit(struct kernel_note *kernel)
{
	g_clear_pointer(&kernel->modules, g_array_unref);
}

static void put_region(GByteArray *out, const struct region_note *region)
{
	bytes_put_string(out, region->name);
	bytes_put_u64(out, region->start);
	bytes_put_u64(out, region->size);
	bytes_put_u8(out, region->start_is_base);
	note_put_build_id(out, &region->build_id);
	bytes_put_u32(out, region->table);
}

static struct region_note read_region(struct cursor *cur)
{
	struct region_note region = { .name = cursor_string(cur) };

	region.start = cursor_u64(cur);
	region.size = cursor_u64(cur);
	region.start_is_base = cursor_u8(cur);
	region.build_id = note_read_build_id(cur);
	region.table = cursor_u32(cur);
	return region;
}

struct note *kernel_note_encode(int32_t pid, uint64_t time_ns, const struct kernel_note *kernel)
{
	struct note *note = note_create(NOTE_KERNEL, pid, time_ns);

	bytes_put_string(note->payload, kernel->source);
	bytes_put_string(note->payload, kernel->release);
	bytes_put_u64(note->payload, kernel->text_address);
	bytes_put_u64(note->payload, kernel->stext_address);
	put_region(note->payload, &kernel->text);
	bytes_put_u32(note->payload, kernel->modules->len);
	for (size_t i = 0; i < kernel->modules->len; i++)
		put_region(note->payload, kernel_note_module(kernel, i));
	bytes_put_u32(note->payload, kernel->variables);
	bytes_put(note->payload, kernel->well_known, sizeof(kernel->well_known));
	return note;
}

bool kernel_note_decode(const struct note *note, struct kernel_note *ret)
{
	struct cursor cur = note_payload(note);

	*ret = (struct kernel_note){ .modules = g_array_new(FALSE, FALSE, sizeof(struct region_note)) };
	ret->source = cursor_string(&cur);
	ret->release = cursor_string(&cur);
	ret->text_address = cursor_u64(&cur);
	ret->stext_address = cursor_u64(&cur);
	ret->text = read_region(&cur);
	for (uint32_t count = cursor_u32(&cur); count && !cur.overrun; count--) {
		struct region_note module = read_region(&cur);
		g_array_append_val(ret->modules, module);
	}
	if (!cursor_left(&cur)) /* The earliest recordings of format version 1 end the note here. */
		return !cur.overrun;
	ret->variables = cursor_u32(&cur);
	for (size_t i = 0; i < KERNEL_NOTE_WELL_KNOWN; i++)
		ret->well_known[i] = cursor_u64(&cur);
	return !cur.overrun;
}
