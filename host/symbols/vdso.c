#include "host/symbols/vdso.h"

#include "host/base/io.h"

#include <errno.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct error *vdso_open_own(struct elf_file **ret)
{
	const ElfW(Ehdr) *image =
		(const void *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr) */
	SCOPED(fd_release) int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (!image || fd < 0)
		return error_from_errno(errno, "cannot read the vdso");
	/* Its section headers come last. */
	TRY(io_write_all(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize));
	return elf_file_create(fd, ret);
}
