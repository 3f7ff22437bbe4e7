#include "host/session/given_elf.h"

#include "host/base/io.h"
#include "host/symbols/elf_symbols.h"
#include "host/symbols/kernel/kernel_image.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static struct error *open_elf(const char *path, struct elf_file **ret)
{
	SCOPED(fd_release) int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? error_from_errno(errno, "cannot open %s", path)
		      : error_wrap(elf_file_create(fd, ret), "%s", path);
}

/* A file's own name may have an @ in it. */
static struct error *split_flag(const char *flag, char **ret_path, struct load_address *ret_address)
{
	const char *at = g_file_test(flag, G_FILE_TEST_EXISTS) ? NULL : strrchr(flag, '@');

	*ret_path = g_strndup(flag, at ? (size_t)(at - flag) : strlen(flag));
	ret_address->is_given = at;
	if (at && !g_ascii_string_to_unsigned(at + (g_ascii_strncasecmp(at, "@0x", 3) ? 1 : 3), 16, 0,
					      UINT64_MAX, &ret_address->value, NULL))
		return error_new("there is no file %s, and \"%s\" is no address in hexadecimal", flag,
				 at + 1);
	return NULL;
}

static struct error *take_file(struct given_elf *given, const char *path, const struct elf_file *file)
{
	struct stat status = { 0 };

	stat(path, &status);
	if (!file->segments->len)
		return error_new(
			"%s has no segment to be loaded. Give the linked program, not an object file", path);
	given->path = g_canonicalize_filename(path, NULL);
	given->note = guest_elf_note(DEFAULT_GUEST_PID, given->path, status.st_ino, file,
				     guest_elf_bias(file, given->address));
	return NULL;
}

static struct error *read_flag(struct given_elf *given, const char *flag)
{
	SCOPED(elf_file_release) struct elf_file *file = NULL;
	g_autofree char *path = NULL;

	TRY(split_flag(flag, &path, &given->address));
	TRY(open_elf(path, &file));
	if (kernel_image_is_linux(file))
		return error_new("%s is a Linux kernel. Give it as --guestvmlinux", path);
	return take_file(given, path, file);
}

/* A kernel's image may be compressed or come through a pipe, and is not read twice. */
static bool is_plain_elf(const char *path)
{
	SCOPED(fd_release)
	int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	return fd >= 0 && elf_file_has_magic(fd);
}

struct error *given_elf_init(struct given_elf *given, const char *flag, const char **vmlinux)
{
	SCOPED(elf_file_release) struct elf_file *file = NULL;

	if (flag)
		return error_wrap(read_flag(given, flag), "--guest-elf");
	if (!*vmlinux || !is_plain_elf(*vmlinux) || error_discard(open_elf(*vmlinux, &file)) ||
	    kernel_image_has_start(file))
		return NULL;
	return take_file(given, TAKE(*vmlinux), file);
}

void given_elf_deinit(struct given_elf *given)
{
	g_free(given->path);
	note_release(&given->note);
}
