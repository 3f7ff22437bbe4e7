#include "host/symbols/kernel/decompress.h"

#include "host/base/cursor.h"
#include "host/base/io.h"
#include "host/symbols/kernel/raw_kernel.h"

#include <elf.h>
#include <lz4.h>
#include <lzma.h>
#include <stdbool.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
	MAX_SIZE = 1 << 30,
	MAX_RATIO = 100, /* Kernels and modules shrink 3 to 15 times. */
	RATIO_GRACE = 32 << 20,
	USUAL_RATIO = 16,
	MAX_XZ_MEMORY = 256 << 20,
	LZ4_BLOCK = 8 << 20,
	GZIP_WRAPPER = 16,
	SECTOR = 512,
	SETUP_SECTORS_AT = 0x1f1,
	BOOT_MAGIC_AT = 0x202,
	PAYLOAD_AT = 0x248,
	ZBOOT_MAGIC_AT = 4,
	PE_HEADER_AT = 0x3c,
	PE_SECTION_COUNT_AT = 6,
	PE_OPTIONAL_SIZE_AT = 20,
	PE_HEADER_SIZE = 24,
	PE_SECTION_SIZE = 40,
	PE_DATA_SIZE_AT = 16,
	PE_DATA_OFFSET_AT = 20,
};

enum outcome {
	WHOLE,
	NO_ROOM,
	DAMAGED,
};

/* Each fills at most *@size bytes. */
static enum outcome unpack_gzip(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size)
{
	z_stream stream = { .next_in = (uint8_t *)in, .avail_in = (uInt)in_size, .avail_out = (uInt)*size };

	stream.next_out = out;
	bool whole = inflateInit2(&stream, MAX_WBITS + GZIP_WRAPPER) == Z_OK &&
		     inflate(&stream, Z_FINISH) == Z_STREAM_END;
	*size = stream.total_out;
	inflateEnd(&stream);
	return whole ? WHOLE : stream.avail_out ? DAMAGED : NO_ROOM;
}

static enum outcome unpack_xz(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size)
{
	lzma_stream stream = { .next_in = in, .avail_in = in_size, .avail_out = *size };

	stream.next_out = out;
	bool whole = lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0) == LZMA_OK &&
		     lzma_code(&stream, LZMA_FINISH) == LZMA_STREAM_END;
	*size = stream.total_out;
	lzma_end(&stream);
	return whole ? WHOLE : stream.avail_out ? DAMAGED : NO_ROOM;
}

static enum outcome unpack_zstd(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size)
{
	*size = ZSTD_decompress(out, *size, in, MIN(ZSTD_findFrameCompressedSize(in, in_size), in_size));
	if (!ZSTD_isError(*size))
		return WHOLE;
	return ZSTD_getErrorCode(*size) == ZSTD_error_dstSize_tooSmall ? NO_ROOM : DAMAGED;
}

/* The legacy framing, which kernels use: blocks behind their sizes. The build appends the unpacked size. */
static enum outcome unpack_lz4(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size)
{
	struct cursor cur = cursor_make(in, in_size, G_BYTE_ORDER == G_BIG_ENDIAN);
	size_t capacity = *size;

	cursor_u32(&cur);
	for (*size = 0; cursor_left(&cur) > sizeof(uint32_t);) {
		struct cursor block = cursor_slice(&cur, cursor_u32(&cur), 1);
		int made = cur.overrun ? -1
				       : LZ4_decompress_safe((const char *)block.data, (char *)out + *size,
							     (int)block.size, (int)(capacity - *size));
		if (made < 0) /* liblz4 does not tell damage from a full buffer. */
			return cur.overrun || capacity - *size >= LZ4_BLOCK ? DAMAGED : NO_ROOM;
		*size += (size_t)made;
	}
	return WHOLE;
}

static const struct form {
	const char *magic, *name;
	enum outcome (*unpack)(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size);
} forms[] = {
	{ "\x1f\x8b", "gzip", unpack_gzip },
	{ "\3757zXZ", "xz", unpack_xz },
	{ "\x28\xb5\x2f\xfd", "zstd", unpack_zstd },
	{ "\x02\x21\x4c\x18", "lz4", unpack_lz4 },
};

static struct error *unpack(const struct form *form, struct cursor packed, void **ret, size_t *ret_size)
{
	size_t limit = MIN(RATIO_GRACE + (uint64_t)packed.size * MAX_RATIO, MAX_SIZE);

	for (uint64_t capacity = (uint64_t)packed.size * USUAL_RATIO;; capacity *= USUAL_RATIO) {
		*ret_size = MIN(capacity, limit);
		g_autofree uint8_t *out = g_malloc(*ret_size);
		enum outcome outcome = form->unpack(packed.data, packed.size, out, ret_size);
		if (outcome == WHOLE) {
			*ret = g_realloc(TAKE(out), *ret_size + 1);
			return NULL;
		}
		if (outcome == DAMAGED)
			return error_new("its %s data is damaged", form->name);
		if (capacity >= limit)
			return error_new(
				"its %s data grows more than the limit of %d times, or beyond %d MiB",
				form->name, MAX_RATIO, MAX_SIZE >> 20);
	}
}

static const struct form *find_form(struct cursor start)
{
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		if (start.data && start.size >= strlen(forms[i].magic) &&
		    !memcmp(start.data, forms[i].magic, strlen(forms[i].magic)))
			return &forms[i];
	}
	return NULL;
}

/* A bzImage's setup header has payload_offset, which counts from the end of the setup sectors. */
static struct cursor boot_payload(struct cursor file)
{
	struct cursor header = file;

	cursor_take(&header, SETUP_SECTORS_AT);
	uint64_t setup_size = (cursor_u8(&header) + 1ULL) * SECTOR;
	cursor_take(&header, PAYLOAD_AT - header.pos);
	cursor_take(&file, setup_size + cursor_u32(&header));
	return cursor_slice(&file, cursor_u32(&header), 1);
}

/* A unified kernel image is a PE file, whose section .linux holds the vmlinuz. Empty for any other PE file.
 */
static struct cursor unified_kernel(struct cursor file)
{
	struct cursor header = file;

	cursor_take(&header, cursor_peek_u32(&file, PE_HEADER_AT, 0));
	uint16_t sections = cursor_peek_u16(&header, PE_SECTION_COUNT_AT, 0);
	cursor_take(&header, PE_HEADER_SIZE + cursor_peek_u16(&header, PE_OPTIONAL_SIZE_AT, 0));
	while (sections--) {
		struct cursor section = cursor_slice(&header, PE_SECTION_SIZE, 1);
		if (header.overrun || memcmp(section.data, ".linux", sizeof(".linux")) != 0)
			continue;
		cursor_take(&file, cursor_peek_u32(&section, PE_DATA_OFFSET_AT, 0));
		return cursor_slice(&file, cursor_peek_u32(&section, PE_DATA_SIZE_AT, 0), 1);
	}
	return cursor_make("", 0, false);
}

struct error *decompress_bytes(const void *bytes, size_t size, void **ret, size_t *ret_size)
{
	struct cursor packed = cursor_make(bytes, size, G_BYTE_ORDER == G_BIG_ENDIAN);
	const struct form *form = find_form(packed);

	*ret = NULL;
	return form ? unpack(form, packed, ret, ret_size) : NULL;
}

static bool starts_with(struct cursor file, size_t at, const char *magic)
{
	return file.size >= at + strlen(magic) && !memcmp(file.data + at, magic, strlen(magic));
}

/* EFI's decompressor has its payload's offset and size after its magic. */
static struct cursor efi_payload(struct cursor file)
{
	uint32_t size = cursor_peek_u32(&file, ZBOOT_MAGIC_AT + 8, 0);

	cursor_take(&file, cursor_peek_u32(&file, ZBOOT_MAGIC_AT + 4, 0));
	return cursor_slice(&file, size, 1);
}

static bool is_boot_image(struct cursor file)
{
	return starts_with(file, BOOT_MAGIC_AT, "HdrS") || starts_with(file, ZBOOT_MAGIC_AT, "zimg") ||
	       raw_kernel_is_at(file);
}

struct error *decompress_file(int fd, void **ret, size_t *ret_size)
{
	uint8_t bytes[BOOT_MAGIC_AT + 4] = { 0 };
	struct cursor start = cursor_make(bytes, sizeof(bytes), false);
	g_autoptr(GBytes) content = NULL;
	bool readable = pread(fd, bytes, sizeof(bytes), 0) > 0;
	bool boot_image = is_boot_image(start), is_pe = !boot_image && starts_with(start, 0, "MZ");

	*ret = NULL;
	if (!readable || starts_with(start, 0, ELFMAG) || !(boot_image || is_pe || find_form(start)))
		return NULL;
	TRY(io_read_all(fd, MAX_SIZE, &content));
	struct cursor packed = cursor_make(g_bytes_get_data(content, NULL), g_bytes_get_size(content),
					   G_BYTE_ORDER == G_BIG_ENDIAN);
	packed = is_pe ? unified_kernel(packed) : packed;
	if (!packed.size)
		return NULL;
	if (raw_kernel_is_at(packed)) {
		*ret = g_memdup2(packed.data, *ret_size = packed.size);
		return NULL;
	}
	if ((boot_image || is_pe) && !find_form(packed))
		packed = starts_with(packed, ZBOOT_MAGIC_AT, "zimg") ? efi_payload(packed)
								     : boot_payload(packed);
	const struct form *form = find_form(packed);
	if (!form)
		return error_new(
			"the kernel in it is cut short, or not compressed with gzip, xz, zstd or lz4");
	return unpack(form, packed, ret, ret_size);
}
