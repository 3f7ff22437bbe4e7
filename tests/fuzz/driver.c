/*
 * usage: TARGET [LIBFUZZER_FLAG...] [CORPUS... | INPUT...]
 *        TARGET --write-seeds DIRECTORY
 *        TARGET --check-seeds FILE...      fails unless the target takes each as sound
 */
#include "host/base/io.h"
#include "tests/fuzz/fuzz.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

__attribute__((weak)) void fuzz_write_seeds(const char *directory)
{
}

void fuzz_add_seed(const char *directory, const char *name, const void *data, size_t size)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);

	if (!g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0644, NULL))
		errx(1, "cannot write %s", path);
}

int fuzz_file(const void *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	if (error_discard(io_write_all(fd, data, size)) || lseek(fd, 0, SEEK_SET))
		err(1, "cannot make a file in memory");
	return fd;
}

void fuzz_fill(void *structure, size_t structure_size, const uint8_t *data, size_t size)
{
	memset(structure, 0, structure_size);
	memcpy(structure, data, MIN(size, structure_size));
}

static void check_seed(const char *path)
{
	g_autofree char *data = NULL;
	size_t size;

	if (!g_file_get_contents(path, &data, &size, NULL) || !fuzz_one((uint8_t *)data, size))
		errx(1, "the seed %s does not get through its parser", path);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
	char **arguments = *argv + 1;

	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	unsetenv("DEBUGINFOD_URLS");
	if (*argc == 3 && g_str_equal(*arguments, "--write-seeds")) {
		fuzz_write_seeds(arguments[1]);
		exit(0);
	}
	if (*argc > 2 && g_str_equal(*arguments, "--check-seeds")) {
		while (*++arguments)
			check_seed(*arguments);
		exit(0);
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_one(data, size);
	return 0;
}
