#include "guestmount/disk.h"

#include "host/base/cursor.h"
#include "host/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* From QEMU's docs/interop/qcow2.txt. */
#define QCOW2_MAGIC "QFI\xfb"
#define QCOW2_BACKING_FORMAT 0xe2792aca

enum {
	QCOW2_CRYPT_METHOD_AT = 32,
	QCOW2_V2_HEADER_SIZE = 72,
	QCOW2_HEADER_LENGTH_AT = 100,
	QCOW2_READ_SIZE = 64 << 10,
	/* QEMU gets a chain as one backing file name, which has at most 1,023 bytes. */
	MOST_LAYERS = 15,
};

struct disk *disk_create(const char *path, const char *format)
{
	struct disk *disk = g_new(struct disk, 1);

	*disk = (struct disk){ g_canonicalize_filename(path, NULL), g_strdup(format) };
	return disk;
}

void disk_destroy(struct disk *disk)
{
	while (disk) {
		g_autofree struct disk *top = disk;
		disk = top->backing;
		g_free(top->path);
		g_free(top->format);
	}
}

struct error *disk_parse(const char *spelling, struct disk **ret)
{
	static const char *const named_formats[] = { "qcow2", "vmdk", "vdi", "vhdx", NULL };
	const char *stated = g_strrstr(spelling, ",format="), *dot = strrchr(spelling, '.');
	g_autofree char *path = g_strndup(spelling, stated ? (size_t)(stated - spelling) : strlen(spelling));
	const char *format = stated					      ? stated + strlen(",format=")
			     : dot && g_strv_contains(named_formats, dot + 1) ? dot + 1
									      : NULL;
	SCOPED(fd_release) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char magic[4];

	if (fd < 0)
		return error_from_errno(errno, "cannot open %s", path);
	if (!format && read(fd, magic, sizeof(magic)) == sizeof(magic) &&
	    !memcmp(magic, QCOW2_MAGIC, sizeof(magic)))
		return error_new("%s looks like qcow2, but a guest can make a raw disk look so: add "
				 ",format=qcow2 or ,format=raw",
				 path);
	*ret = disk_create(path, format ? format : "raw");
	return NULL;
}

static void layer_clear(void *layer)
{
	close(((struct disk_layer *)layer)->fd);
}

GArray *disk_layers_create(void)
{
	GArray *layers = g_array_new(FALSE, FALSE, sizeof(struct disk_layer));

	g_array_set_clear_func(layers, layer_clear);
	return layers;
}

/* NULL if the header has fewer bytes. */
static char *text_at(struct cursor header, uint64_t offset, uint64_t size)
{
	return offset <= header.size && size <= header.size - offset
		       ? g_strndup((const char *)header.data + offset, size)
		       : NULL;
}

static uint32_t word_at(struct cursor header, uint64_t offset)
{
	uint32_t word = 0;

	if (offset <= header.size && header.size - offset >= sizeof(word))
		memcpy(&word, header.data + offset, sizeof(word));
	return GUINT32_FROM_BE(word);
}

static char *qcow2_backing_format(struct cursor header)
{
	uint64_t at = word_at(header, 4) < 3 ? QCOW2_V2_HEADER_SIZE : word_at(header, QCOW2_HEADER_LENGTH_AT);

	for (uint32_t type; (type = word_at(header, at));
	     at += 8 + (word_at(header, at + 4) + 7ULL) / 8 * 8) {
		if (type == QCOW2_BACKING_FORMAT)
			return text_at(header, at + 8, word_at(header, at + 4));
	}
	return NULL;
}

/* *@ret is the backing image that the header names, unless libvirt has said what backs @disk. */
static struct error *read_qcow2_header(const struct disk *disk, int fd, struct disk **ret)
{
	g_autofree uint8_t *bytes = g_malloc0(QCOW2_READ_SIZE);
	ssize_t size = pread(fd, bytes, QCOW2_READ_SIZE, 0);
	struct cursor header = cursor_make(bytes, (size_t)MAX(size, 0), false);

	if (memcmp(bytes, QCOW2_MAGIC, strlen(QCOW2_MAGIC)) != 0)
		return error_new("%s is not in the qcow2 format", disk->path);
	if (word_at(header, QCOW2_CRYPT_METHOD_AT))
		return error_new("%s is encrypted", disk->path);
	uint64_t name_at = (uint64_t)word_at(header, 8) << 32 | word_at(header, 12);
	if (!name_at || disk->backing || disk->ends_chain)
		return NULL;
	g_autofree char *name = text_at(header, name_at, word_at(header, QCOW2_BACKING_NAME_SIZE_AT)),
			*format = qcow2_backing_format(header), *directory = g_path_get_dirname(disk->path);
	if (!name || !format)
		return error_new("%s does not state the format of its backing file, which is never guessed. "
				 "qemu-img rebase -u -F adds it",
				 disk->path);
	g_autofree char *path = g_canonicalize_filename(name, directory);
	*ret = disk_create(path, format);
	return NULL;
}

static struct error *open_layer(const struct disk *disk, bool is_top, GArray *layers,
				struct disk **ret_backing)
{
	SCOPED(fd_release) int fd = open(disk->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct disk_layer layer = { .is_top = is_top };
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_new("cannot open %s: %s", disk->path, g_strerror(errno));
	if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
		return error_new("%s is neither a file nor a block device", disk->path);
	if (!g_regex_match_simple("^[a-z0-9]{1,15}\\z", disk->format, G_REGEX_RAW, 0))
		return error_new("%s: \"%s\" is not a disk format", disk->path, disk->format);
	if (g_str_equal(disk->format, "qcow2"))
		TRY(read_qcow2_header(disk, fd, ret_backing));
	g_strlcpy(layer.format, disk->format, sizeof(layer.format));
	layer.fd = fd_take(&fd);
	g_array_append_val(layers, layer);
	return NULL;
}

struct error *disk_open(const struct disk *disk, GArray *layers)
{
	SCOPED(disk_release) struct disk *from_header = NULL;
	const struct disk *layer = disk;

	for (int depth = 0; layer; depth++) {
		struct disk *named = NULL;
		if (depth == MOST_LAYERS)
			return error_new("%s has a backing chain of more than the limit of %d images",
					 disk->path, MOST_LAYERS);
		TRY(open_layer(layer, !depth, layers, &named));
		layer = named ? named : layer->backing;
		disk_destroy(from_header);
		from_header = named;
	}
	return NULL;
}

char *disk_layers_version(const GArray *layers)
{
	g_autoptr(GString) version = g_string_new(NULL);

	for (size_t i = 0; i < layers->len; i++) {
		const struct disk_layer *layer = &g_array_index(layers, struct disk_layer, i);
		struct stat status;
		/* A block device's times say nothing of its contents. */
		if (fstat(layer->fd, &status) || !S_ISREG(status.st_mode))
			return g_uuid_string_random();
		g_string_append_printf(version, "%s %ju %ju %jd %jd.%ld\n", layer->format,
				       (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
				       (intmax_t)status.st_size, (intmax_t)status.st_ctim.tv_sec,
				       status.st_ctim.tv_nsec);
	}
	return g_string_free(TAKE(version), FALSE);
}
