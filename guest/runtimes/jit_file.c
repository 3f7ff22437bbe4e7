#include "guest/runtimes/jit_file.h"

#include "guest/memory/ram.h"

enum {
	BATCH_PAGES = 64,
	MAX_TABLE_SIZE = 64 << 20,
	MAX_PENDING_SIZE = 16 << 20, /* One line or record. */
	MAX_READ_SIZE = 64 << 20, /* At one look. */
	COMPARED_SIZE = 4096,
};

void jit_file_forget(struct jit_file *jit)
{
	jit_table_release(&jit->table);
	*jit = (struct jit_file){ jit->file, jit->is_dump };
}

/* Appends what is cached from @offset on, up to a batch of pages. Returns how many bytes that is. */
static size_t read_part(const struct guest_file *file, uint64_t offset, uint64_t end, GByteArray *bytes)
{
	uint64_t first = offset / GUEST_PAGE, count = MIN((end - 1) / GUEST_PAGE - first + 1, BATCH_PAGES);
	g_autofree uint8_t *pages = g_malloc(count * GUEST_PAGE);
	uint64_t missing = ~file->cache->read_pages(file->cache->context, file, first, count, pages);

	end = MIN(end, (first + (missing ? (uint64_t)__builtin_ctzll(missing) : count)) * GUEST_PAGE);
	if (end <= offset)
		return 0;
	bytes_put(bytes, pages + offset % GUEST_PAGE, end - offset);
	return end - offset;
}

static size_t take_lines(struct jit_file *jit, const GByteArray *bytes)
{
	const uint8_t *last = bytes->len ? memrchr(bytes->data, '\n', bytes->len) : NULL;
	size_t size = last ? (size_t)(last + 1 - bytes->data) : 0;
	g_autoptr(GBytes) text = g_bytes_new_static(bytes->data, size);
	SCOPED(text_lines_deinit) struct text_lines lines;

	if (error_discard(text_lines_init_bytes(&lines, text)))
		return size;
	for (struct jit_function function;
	     jit_table_size(jit->table) <= MAX_TABLE_SIZE && jit_map_next(&lines, &function, &(size_t){ 0 });)
		jit_table_add(jit->table, &function, 0);
	return size;
}

static size_t take_records(struct jit_file *jit, const GByteArray *bytes)
{
	struct cursor dump = cursor_make(bytes->data, bytes->len, false);

	if (!jit->consumed && !jit_dump_skip_header(&dump))
		return 0;
	for (struct jit_function function;
	     jit_table_size(jit->table) <= MAX_TABLE_SIZE && jit_dump_next(&dump, &function);)
		jit_table_add(jit->table, &function,
			      function.code ? jit->consumed + (uint64_t)(function.code - bytes->data) : 0);
	return dump.pos;
}

static void consume(struct jit_file *jit, GByteArray *bytes, size_t size)
{
	size_t fresh = MIN(size, sizeof(jit->tail));

	if (!size)
		return;
	memmove(jit->tail, jit->tail + fresh, sizeof(jit->tail) - fresh);
	memcpy(jit->tail + sizeof(jit->tail) - fresh, bytes->data + size - fresh, fresh);
	jit->consumed += size;
	g_byte_array_remove_range(bytes, 0, (guint)size);
}

static bool has_only_grown(const struct jit_file *jit)
{
	size_t size = MIN(jit->consumed, sizeof(jit->tail));
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	return !size || (jit->status.size >= jit->consumed &&
			 read_part(jit->file, jit->consumed - size, jit->consumed, bytes) == size &&
			 !memcmp(bytes->data, jit->tail + sizeof(jit->tail) - size, size));
}

/* A line that cannot be read may have replaced any before it. So only those after the last such count. */
static void read_map(struct jit_file *jit)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint64_t end = jit->status.size;
	bool is_in_line = end - jit->consumed > MAX_READ_SIZE;

	if (is_in_line) {
		jit_table_restart(jit->table);
		jit->consumed = end - MAX_READ_SIZE;
	}
	while (jit->consumed + bytes->len < end) {
		uint64_t offset = jit->consumed + bytes->len;
		if (bytes->len > MAX_PENDING_SIZE || !read_part(jit->file, offset, end, bytes)) {
			jit_table_restart(jit->table);
			jit->consumed = MIN((offset / GUEST_PAGE + 1) * GUEST_PAGE, end);
			g_byte_array_set_size(bytes, 0);
			is_in_line = true;
			continue;
		}
		const uint8_t *line_end = is_in_line ? memchr(bytes->data, '\n', bytes->len) : NULL;
		consume(jit, bytes, line_end ? (size_t)(line_end + 1 - bytes->data) : 0);
		is_in_line &= !line_end;
		consume(jit, bytes, take_lines(jit, bytes));
	}
}

/* No record can be found after one that cannot be read. Those before it are checked against the process. */
static void read_dump(struct jit_file *jit)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint64_t end = MIN(jit->status.size, jit->consumed + MAX_READ_SIZE);

	while (jit->consumed + bytes->len < end && bytes->len <= MAX_PENDING_SIZE &&
	       read_part(jit->file, jit->consumed + bytes->len, end, bytes))
		consume(jit, bytes, take_records(jit, bytes));
	jit->status.size = end;
}

void jit_file_update(struct jit_file *jit, const struct link *link)
{
	const struct file_cache *cache = jit->file->cache;
	struct file_status before = jit->status;
	uint64_t from_ns = jit->looked_ns;

	if (!jit->table)
		jit->table = jit_table_create();
	jit->looked_ns = link->now_ns;
	bool is_there = cache && cache->stat(cache->context, jit->file, &jit->status);
	if (is_there && !memcmp(&before, &jit->status, sizeof(before)))
		return;
	if (!is_there) {
		jit->file = NULL;
		jit_table_begin(jit->table, link->now_ns, link->now_ns);
		jit_table_restart(jit->table);
		jit->consumed = jit->status.size = jit->status.mtime_sec = 0;
		return;
	}
	jit_table_begin(jit->table, from_ns, link->now_ns);
	if (!has_only_grown(jit)) {
		jit_table_restart(jit->table);
		jit->consumed = 0;
	}
	(jit->is_dump ? read_dump : read_map)(jit);
	if (jit_table_size(jit->table) > MAX_TABLE_SIZE)
		jit_table_restart(jit->table);
}

/* A JIT patches its calls and its pointers to objects, so a few bytes may differ. */
bool jit_file_has_code(const struct jit_file *jit, const struct address_space *space,
		       const struct jit_entry *entry)
{
	size_t size = MIN(entry->end - entry->start, COMPARED_SIZE), equal = 0;
	g_autoptr(GByteArray) listed = g_byte_array_new();
	uint8_t running[COMPARED_SIZE];

	if (!jit->file || !jit->file->cache || !entry->code_off ||
	    read_part(jit->file, entry->code_off, entry->code_off + size, listed) != size ||
	    !address_space_read(space, entry->start, running, size))
		return false;
	for (size_t i = 0; i < size; i++)
		equal += running[i] == listed->data[i];
	return equal >= size - size / 8;
}
