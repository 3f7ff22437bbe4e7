#include "guest/vm/elf_candidates.h"

#include "host/base/io.h"
#include "host/symbols/elf_file.h"
#include "host/system/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
	MOST_CANDIDATES = 512
};

/* As in -kernel FILE, --kernel=FILE and -device loader,file=FILE. */
static void add_words(struct elf_candidates *candidates, const char *directory, const char *argument)
{
	g_auto(GStrv) words = g_strsplit_set(argument, ",=", -1);

	for (char **word = words; *word && candidates->paths->len < MOST_CANDIDATES; word++) {
		if (**word && **word != '-')
			g_ptr_array_add(candidates->paths, g_canonicalize_filename(*word, directory));
	}
}

void elf_candidates_init(struct elf_candidates *candidates, int32_t pid, const char *given,
			 char *const *command)
{
	size_t size = 0;
	g_autofree char *arguments = procfs_read(&size, "/proc/%d/cmdline", pid),
			*link = g_strdup_printf("/proc/%d/cwd", pid);
	g_autofree char *directory = g_file_read_link(link, NULL);
	bool is_there = arguments && size && directory && *directory == '/';

	*candidates =
		(struct elf_candidates){ pid, is_there ? (uid_t)procfs_status_number(pid, "Uid") : geteuid(),
					 g_ptr_array_new_with_free_func(g_free) };
	g_ptr_array_add(candidates->paths, g_strdup(given));
	for (size_t at = 0; is_there && (at += strlen(arguments + at) + 1) < size;)
		add_words(candidates, directory, arguments + at);
	for (size_t i = 1; !is_there && command && command[i]; i++)
		add_words(candidates, NULL, command[i]);
}

void elf_candidates_deinit(struct elf_candidates *candidates)
{
	g_ptr_array_unref(candidates->paths);
}

struct error *elf_candidates_open(const struct elf_candidates *candidates, uint64_t index, int *ret)
{
	const char *path = index < candidates->paths->len ? candidates->paths->pdata[index] : NULL;
	g_autofree char *inside =
		path && index ? g_strdup_printf("/proc/%d/root%s", candidates->pid, path) : NULL;
	SCOPED(fd_release) int handle = inside ? open(inside, O_PATH | O_CLOEXEC) : -1;
	struct stat status;

	if (handle < 0 && path)
		handle = open(path, O_PATH | O_CLOEXEC);
	bool is_allowed = handle >= 0 && !fstat(handle, &status) &&
			  (!index || !candidates->owner || status.st_uid == candidates->owner ||
			   status.st_mode & S_IROTH);
	SCOPED(fd_release) int fd = is_allowed && status.st_size ? io_open_regular(handle) : -1;
	if (fd < 0 || !elf_file_has_magic(fd))
		return error_from_errno(ENOENT, "no such ELF file");
	*ret = fd_take(&fd);
	return NULL;
}
