#include "host/cli/destination.h"

#include "host/cli/flags/output_flags.h"
#include "host/cli/terminal.h"
#include "host/perfdata/reading/directory.h"

#include <errno.h>
#include <sys/stat.h>

void destination_deinit(struct destination *destination)
{
	output_file_deinit(&destination->file);
}

static bool writes_to_stdout(const struct destination *destination)
{
	return !destination->path || g_str_equal(destination->path, "-");
}

bool destination_is_terminal(const struct destination *destination)
{
	return writes_to_stdout(destination) && isatty(STDOUT_FILENO);
}

size_t destination_columns(const struct destination *destination)
{
	return output_columns(writes_to_stdout(destination) ? stdout : NULL);
}

static bool is_the_file(const char *path, const struct stat *file)
{
	struct stat status;

	return !(g_str_equal(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status)) &&
	       status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

static bool recording_has_file(const char *recording, const struct stat *file)
{
	g_autofree char *header = directory_header_path(recording),
			*directory = directory_of_recording(recording);
	g_autoptr(GPtrArray) parts = NULL;
	bool found = is_the_file(header, file);

	if (directory)
		error_destroy(directory_list_parts(directory, &parts));
	for (size_t i = 0; parts && i < parts->len; i++) {
		g_autofree char *part = g_build_filename(directory, parts->pdata[i], NULL);
		found |= is_the_file(part, file);
	}
	return found;
}

static bool is_a_recording(const struct destination *destination, const char *path)
{
	struct stat out;

	for (size_t i = 0; i < destination->recordings->len && !stat(path, &out); i++) {
		if (recording_has_file(destination->recordings->pdata[i], &out))
			return true;
	}
	return false;
}

struct error *destination_open(struct destination *destination, FILE **ret)
{
	FILE *pager = destination_is_terminal(destination) && !destination->no_pager ? pager_open() : NULL;

	destination->has_pager = pager;
	*ret = pager ? pager : stdout;
	if (writes_to_stdout(destination))
		return NULL;
	if (is_a_recording(destination, destination->path))
		return error_new("%s is the recording itself, and -o would overwrite it", destination->path);
	return output_file_open(&destination->file, destination->path, ret);
}

struct error *destination_close(struct destination *destination, FILE *out)
{
	if (destination->has_pager)
		return pager_close(out);
	if (!writes_to_stdout(destination))
		return output_file_commit(&destination->file);
	return fflush(out) || ferror(out) ? error_from_errno(errno, "cannot write the output") : NULL;
}
